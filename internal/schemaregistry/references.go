package schemaregistry

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ferrule-connect/ferrule/internal/avrovalue"
)

const maxReferences = 1000

// splitContext splits a subject such as ":.eu:orders-value" into ":.eu:" and the rest. The context may be empty.
func splitContext(subject string) (qualifier, name string) {
	rest, isQualified := strings.CutPrefix(subject, ":.")
	_, name, isClosed := strings.Cut(rest, ":")
	if !isQualified || !isClosed {
		return "", subject
	}
	return strings.TrimSuffix(subject, name), name
}

// A resolver fetches what a schema refers to, and lists each text after those that it needs.
type resolver struct {
	client *Client
	seen   map[sr.SchemaReference]bool
	texts  []string
	size   int
}

// add fetches the references of a schema in the subject parent. A reference that names no context is in the parent's.
func (r *resolver) add(ctx context.Context, parent string, references []sr.SchemaReference) error {
	parentContext, _ := splitContext(parent)
	for _, ref := range references {
		ref.Name = "" // The same version may be referred to under several names.
		if own, _ := splitContext(ref.Subject); own == "" {
			ref.Subject = parentContext + ref.Subject
		}
		if r.seen[ref] {
			continue
		}
		r.seen[ref] = true
		if len(r.seen) > maxReferences || r.size > avrovalue.MaxSchemaBytes {
			return fmt.Errorf("it refers to more than %d schemas or %d bytes", maxReferences, avrovalue.MaxSchemaBytes)
		}
		found, err := r.client.version(ctx, ref.Subject, ref.Version)
		if err != nil {
			return fmt.Errorf("its reference to version %d of %s: %w", ref.Version, ref.Subject, err)
		}
		r.size += len(found.Schema)
		if err := r.add(ctx, ref.Subject, found.References); err != nil {
			return err
		}
		r.texts = append(r.texts, found.Schema)
	}
	return nil
}
