package schemaregistry

import (
	"cmp"
	"context"
	"fmt"
	"net/url"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ferrule-connect/ferrule/internal/failure"
)

// anyCluster stands for every Kafka cluster in a search for associations.
const anyCluster = "-"

// AssociatedSubject returns the subject that the registry associates with one side of a topic, "key" or "value".
// It returns an empty string if there is none, or if the registry has no associations.
func (c *Client) AssociatedSubject(ctx context.Context, cluster, topic, side string) (string, error) {
	path := "/associations/resources/" + url.PathEscape(cmp.Or(cluster, anyCluster)) + "/" + url.PathEscape(topic)
	found, err := c.cached(ctx, cacheKey{kind: association, subject: side, text: path}, c.recheckInterval(), func() (Registered, error) {
		var associations []struct {
			Subject string `json:"subject"`
		}
		query := sr.RawParams(url.Values{"resourceType": {"topic"}, "associationType": {side}})
		err := c.requestOptional(sr.WithParams(ctx, query), get(path, &associations))
		switch {
		case err == nil && associations == nil:
			return Registered{}, c.checkReachable(ctx)
		case err != nil || len(associations) == 0:
			return Registered{}, err
		case len(associations) > 1:
			return Registered{}, fmt.Errorf("%d subjects are associated with the topic %s", len(associations), topic)
		default:
			return Registered{subject: associations[0].Subject}, nil
		}
	})
	return found.subject, err
}

// checkReachable tells a registry that lacks a route from a proxy that answers 404 because it has lost the registry.
// It asks for an id that no schema has, and any answer that is the registry's own will do.
func (c *Client) checkReachable(ctx context.Context) error {
	_, err := c.getSchema(ctx, "/schemas/ids/0")
	if failure.IsTemporary(err) {
		return err
	}
	return ctx.Err()
}
