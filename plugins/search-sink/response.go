package main

import (
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
)

// An item is the server's answer to one action of a bulk.
type item struct {
	op      string
	status  int
	failure failure
}

// A failure is an error of the server's. It is zero if there is none.
type failure struct {
	// kind is the error's type, such as mapper_parsing_exception.
	kind string
	// reason often quotes the record, so no message may have it.
	reason string
}

// field returns nil unless v is an object that has a field of that name and kind. A response may have any shape.
func field(v abi.Value, name string, kind abi.Kind) abi.Value {
	if v.Kind() != abi.KindMap {
		return nil
	}
	if found := v.Field(name); found.Kind() == kind {
		return found
	}
	return nil
}

// readItem reads an object such as {"index": {"status": 201}}, and reports whether it is one.
func readItem(v abi.Value) (it item, isValid bool) {
	if v.Kind() != abi.KindMap || v.Len() != 1 {
		return it, false
	}
	for op, details := range v.Entries() {
		it = item{op: nameOf(op.Bytes()), status: int(field(details, "status", abi.KindInt64).Int()), failure: failureIn(details)}
	}
	return it, it.op != "" && it.status != 0
}

// nameOf returns the name of an operation without allocating it, or "" if there is no such operation.
func nameOf(op []byte) string {
	for _, name := range [...]string{opIndex, opCreate, opUpdate, opDelete} {
		if string(op) == name {
			return name
		}
	}
	return ""
}

func failureIn(v abi.Value) failure {
	details := field(v, "error", abi.KindMap)
	if details == nil {
		return failure{}
	}
	const maxKindLength = 80
	f := failure{kind: field(details, "type", abi.KindString).Text(), reason: field(details, "reason", abi.KindString).Text()}
	if f.kind == "" || len(f.kind) > maxKindLength || strings.Trim(f.kind, "abcdefghijklmnopqrstuvwxyz_") != "" {
		f.kind = "an error of an unknown type"
	}
	return f
}

func (it item) String() string {
	described := "the document's " + it.op + " action has the status " + strconv.Itoa(it.status)
	if it.failure.kind != "" {
		described += " (" + it.failure.kind + ")"
	}
	return described
}
