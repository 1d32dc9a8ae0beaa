// Package zeebewire reads and writes the parts of Zeebe's protocol that are newer than the generated code of its Go client.
// They travel as protobuf's unknown fields, which a gateway that is older still ignores.
package zeebewire

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
)

// The fields that name a tenant, since Zeebe 8.3.
const (
	MessageTenant    protowire.Number = 6  // of PublishMessageRequest
	ActivationTenant protowire.Number = 7  // of ActivateJobsRequest, where it may repeat
	JobTenant        protowire.Number = 14 // of ActivatedJob
)

// UpdateJobTimeout is the method that moves the end of a job's lock, since Zeebe 8.4. Its response is empty.
const UpdateJobTimeout = "/gateway_protocol.Gateway/UpdateJobTimeout"

// The fields of that method's request.
const (
	jobKeyField  protowire.Number = 1
	timeoutField protowire.Number = 2
)

// EncodeString returns a string field, to be set as a message's unknown fields.
func EncodeString(field protowire.Number, text string) []byte {
	encoded := protowire.AppendTag(nil, field, protowire.BytesType)
	return protowire.AppendString(encoded, text)
}

// String returns the first of a message's unknown fields that has this number, or "" if there is none.
func String(m proto.Message, field protowire.Number) string {
	text, _ := protowire.ConsumeString(unknownValue(m, field, protowire.BytesType))
	return text
}

// NewTimeoutUpdate returns the request that makes a job's lock end so many milliseconds from now.
func NewTimeoutUpdate(jobKey, millis int64) *emptypb.Empty {
	encoded := protowire.AppendTag(nil, jobKeyField, protowire.VarintType)
	encoded = protowire.AppendVarint(encoded, uint64(jobKey))
	encoded = protowire.AppendTag(encoded, timeoutField, protowire.VarintType)
	encoded = protowire.AppendVarint(encoded, uint64(millis))
	request := new(emptypb.Empty)
	request.ProtoReflect().SetUnknown(encoded)
	return request
}

// ReadTimeoutUpdate is the reverse of [NewTimeoutUpdate].
func ReadTimeoutUpdate(request *emptypb.Empty) (jobKey, millis int64) {
	return integer(request, jobKeyField), integer(request, timeoutField)
}

func integer(m proto.Message, field protowire.Number) int64 {
	n, _ := protowire.ConsumeVarint(unknownValue(m, field, protowire.VarintType))
	return int64(n)
}

// unknownValue returns the encoded value of the first unknown field that has this number and type, or nil.
func unknownValue(m proto.Message, field protowire.Number, wanted protowire.Type) []byte {
	// Unknown fields were checked when the message was decoded, so no length is negative.
	for rest := m.ProtoReflect().GetUnknown(); len(rest) > 0; {
		number, kind, tagSize := protowire.ConsumeTag(rest)
		rest = rest[tagSize:]
		size := protowire.ConsumeFieldValue(number, kind, rest)
		if number == field && kind == wanted {
			return rest[:size]
		}
		rest = rest[size:]
	}
	return nil
}
