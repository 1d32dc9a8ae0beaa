package gateway

import (
	"cmp"

	"google.golang.org/grpc/codes"
)

const defaultTenant = "<default>"

// tenant returns the tenant that owns everything in the stand-in.
func (s *service) tenant() string { return cmp.Or(s.options.Tenant, defaultTenant) }

func (s *service) checkTenant(method, tenant string) error {
	switch allowed := s.options.Tenant; {
	case tenant == allowed, tenant == s.tenant():
		return nil
	case allowed == "":
		return badTenant(codes.InvalidArgument, method, tenant, "multi-tenancy is disabled")
	case tenant == "":
		return noTenant(method)
	default:
		return badTenant(codes.PermissionDenied, method, tenant, "the client may not use this tenant")
	}
}
