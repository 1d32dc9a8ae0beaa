package gateway

import (
	"github.com/camunda/zeebe/clients/go/v8/pkg/pb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"
)

// tenantOf reads the request's tenantId, which is newer than the generated code.
func tenantOf(req *pb.PublishMessageRequest) string {
	const field = 6
	// Unknown fields were checked when the request was decoded, so no length is negative.
	for rest := req.ProtoReflect().GetUnknown(); len(rest) > 0; {
		number, kind, n := protowire.ConsumeTag(rest)
		rest = rest[n:]
		if number == field && kind == protowire.BytesType {
			tenant, _ := protowire.ConsumeString(rest)
			return tenant
		}
		rest = rest[protowire.ConsumeFieldValue(number, kind, rest):]
	}
	return ""
}

func (s *service) checkTenant(tenant string) error {
	switch allowed := s.options.Tenant; {
	case tenant == allowed, allowed == "" && tenant == "<default>":
		return nil
	case allowed == "":
		return badTenant(codes.InvalidArgument, tenant, "multi-tenancy is disabled")
	case tenant == "":
		return ErrNoTenant
	default:
		return badTenant(codes.PermissionDenied, tenant, "the client may not use this tenant")
	}
}
