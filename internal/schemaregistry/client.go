// Package schemaregistry finds and registers Avro schemas in a Schema Registry, and reads and writes its framing.
//
// An outage is a failure.TemporaryError, and refused access wraps [ErrRefused]. Any other error is caused by the request
// itself, and is cached for a few seconds.
package schemaregistry

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/time/rate"

	"github.com/ferrule-connect/ferrule/internal/avrovalue"
)

const (
	maxReferences = 1000
	latestVersion = -1
)

// A Client is safe for concurrent use. It holds no connection between requests, so it needs no closing.
type Client struct {
	config         Config
	endpoints      []endpoint
	failureLimiter *rate.Limiter

	fetching chan struct{} // a semaphore that is held while a fetch runs
	current  int           // index into endpoints, guarded by fetching

	schemas, failures *cache
}

// Registered is a schema with the id that the registry has given it.
type Registered struct {
	ID     int
	Schema *avrovalue.Schema
}

// New returns a client. It connects to nothing.
func New(c Config) (*Client, error) {
	if len(c.URLs) == 0 {
		return nil, errors.New("no address is given for Schema Registry")
	}
	endpoints, err := newEndpoints(c)
	if err != nil {
		return nil, err
	}
	size := cmp.Or(c.CacheSize, 1000)
	schemas, _ := lru.New[cacheKey, cacheEntry](size) // Only a size under 1 is an error.
	failures, _ := lru.New[cacheKey, cacheEntry](size)
	return &Client{
		config: c, endpoints: endpoints, failureLimiter: rate.NewLimiter(failuresPerSecond, failureBurst),
		fetching: make(chan struct{}, 1), schemas: schemas, failures: failures,
	}, nil
}

// ByID returns the schema that has the id.
func (c *Client) ByID(ctx context.Context, id int) (Registered, error) {
	return c.cached(ctx, cacheKey{id: id}, 0, func() (Registered, error) {
		var found sr.Schema
		err := c.request(ctx, func(client *sr.Client) (err error) {
			found, err = client.SchemaByID(ctx, id)
			return expect(found.Schema != "", err)
		})
		if err != nil {
			return Registered{}, err
		}
		return c.parse(ctx, id, found)
	})
}

// Latest returns a subject's latest version.
func (c *Client) Latest(ctx context.Context, subject string) (Registered, error) {
	if err := checkSubject(subject); err != nil {
		return Registered{}, err
	}
	return c.cached(ctx, cacheKey{subject: subject}, c.config.LatestTTL, func() (Registered, error) {
		found, err := c.version(ctx, subject, latestVersion)
		if err != nil {
			return Registered{}, err
		}
		return c.parse(ctx, found.ID, found.Schema)
	})
}

// Register adds s, which has no references, to a subject, unless it is there already.
func (c *Client) Register(ctx context.Context, subject string, s *avrovalue.Schema) (Registered, error) {
	return c.identify(ctx, cacheKey{subject: subject, text: s.Text(), register: true}, s)
}

// LookUp finds s, which has no references, among a subject's versions.
func (c *Client) LookUp(ctx context.Context, subject string, s *avrovalue.Schema) (Registered, error) {
	return c.identify(ctx, cacheKey{subject: subject, text: s.Text()}, s)
}

func (c *Client) identify(ctx context.Context, key cacheKey, s *avrovalue.Schema) (Registered, error) {
	if err := checkSubject(key.subject); err != nil {
		return Registered{}, err
	}
	return c.cached(ctx, key, 0, func() (Registered, error) {
		ctx := ctx
		if c.config.Normalize {
			ctx = sr.WithParams(ctx, sr.Normalize)
		}
		var found sr.SubjectSchema
		err := c.request(ctx, func(client *sr.Client) (err error) {
			if key.register {
				found.ID, err = client.RegisterSchema(ctx, key.subject, sr.Schema{Schema: key.text}, -1, -1)
			} else {
				found, err = client.LookupSchema(ctx, key.subject, sr.Schema{Schema: key.text})
			}
			return expect(found.ID > 0, err)
		})
		return Registered{found.ID, s}, err
	})
}

// checkSubject rejects the names that sr refuses before it sends anything. Its error would otherwise look like an
// outage.
func checkSubject(subject string) error {
	if subject == "" || subject == "." || subject == ".." {
		return fmt.Errorf("a subject cannot be called %q", subject)
	}
	return nil
}

func expect(complete bool, err error) error {
	if err == nil && !complete {
		return errNoRegistry
	}
	return err
}

func (c *Client) version(ctx context.Context, subject string, version int) (found sr.SubjectSchema, err error) {
	if err := checkSubject(subject); err != nil {
		return found, err
	}
	if version != latestVersion {
		ctx = sr.WithParams(ctx, sr.ShowDeleted) // Old records may still need a reference that has been deleted.
	}
	err = c.request(ctx, func(client *sr.Client) (err error) {
		found, err = client.SchemaByVersion(ctx, subject, version)
		return expect(found.Schema.Schema != "", err)
	})
	return found, err
}

func (c *Client) parse(ctx context.Context, id int, s sr.Schema) (Registered, error) {
	if s.Type != sr.TypeAvro {
		return Registered{}, fmt.Errorf("it is a %v schema, and Ferrule reads only Avro; use ByteArrayConverter to pass such records through", s.Type)
	}
	r := resolver{client: c, seen: map[sr.SchemaReference]bool{}}
	if err := r.add(ctx, s.References); err != nil {
		return Registered{}, err
	}
	schema, err := avrovalue.Parse(s.Schema, r.texts, c.config.Avro)
	return Registered{id, schema}, err
}

// A resolver fetches what a schema refers to, and lists each text after those that it needs.
type resolver struct {
	client *Client
	seen   map[sr.SchemaReference]bool
	texts  []string
	size   int
}

func (r *resolver) add(ctx context.Context, references []sr.SchemaReference) error {
	for _, ref := range references {
		ref.Name = "" // The same version may be referred to under several names.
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
		r.size += len(found.Schema.Schema)
		if err := r.add(ctx, found.References); err != nil {
			return err
		}
		r.texts = append(r.texts, found.Schema.Schema)
	}
	return nil
}
