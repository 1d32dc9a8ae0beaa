// Package schemaregistry finds and registers Avro schemas in a Schema Registry, and reads and writes its framing.
//
// An outage is a failure.TemporaryError, and refused access wraps [ErrRefused]. Any other error is caused by the request
// itself, and is cached for a few seconds.
package schemaregistry

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/time/rate"

	"github.com/ferrule-connect/ferrule/internal/auth/oauth"
	"github.com/ferrule-connect/ferrule/internal/avrovalue"
	"github.com/ferrule-connect/ferrule/internal/failure"
)

// ErrNotAvro is wrapped when a schema is a Protobuf or JSON schema.
var ErrNotAvro = errors.New("Ferrule reads and writes only Avro") //nolint:staticcheck // Ferrule is a name.

// A Client is safe for concurrent use. It holds no connection between requests, so it needs no closing.
type Client struct {
	config         Config
	endpoints      []endpoint
	tokens         *oauth.Cache // nil without OAuth
	failureLimiter *rate.Limiter

	fetching chan struct{} // a semaphore that is held while a fetch runs
	current  int           // index into endpoints, guarded by fetching
	token    string        // the bearer token for the next request, guarded by fetching

	schemas, failures *cache
}

// Registered is a schema with what the registry knows of it.
type Registered struct {
	ID      int      // 0 if it was asked for by its GUID
	GUID    [16]byte // zero if the registry did not give it
	Version int      // in the subject that it was asked for under; 0 if it is not there
	Schema  *avrovalue.Schema

	// CannotRead and CannotWrite wrap [ErrRule] if the schema has a rule for that. Whoever uses the schema must check them.
	CannotRead, CannotWrite error

	subject    string    // the answer to a search for an association
	validUntil time.Time // the answer to a check of a subject's rules
}

// An entry is the registry's description of a schema. The types of package sr lack the encoding rules.
type entry struct {
	ID         int                  `json:"id"`
	GUID       string               `json:"guid"`
	Subject    string               `json:"subject"`
	Version    int                  `json:"version"`
	Schema     string               `json:"schema"`
	Type       string               `json:"schemaType"`
	References []sr.SchemaReference `json:"references"`
	RuleSet    ruleSet              `json:"ruleSet"`
}

// New returns a client. It connects to nothing.
func New(config Config) (*Client, error) {
	if len(config.URLs) == 0 {
		return nil, errors.New("no address is given for Schema Registry")
	}
	c := &Client{
		config:         config,
		failureLimiter: rate.NewLimiter(failuresPerSecond, failureBurst),
		fetching:       make(chan struct{}, 1),
		token:          config.Token,
	}
	size := cmp.Or(config.CacheSize, 1000)
	c.schemas, _ = lru.New[cacheKey, cacheEntry](size) // Only a size under 1 is an error.
	c.failures, _ = lru.New[cacheKey, cacheEntry](size)
	if config.OAuth != nil {
		c.tokens = oauth.NewLoginCache(oauth.NewClient(*config.OAuth))
	}
	return c, c.addEndpoints()
}

// ByID returns the schema that has the id. The subject tells the registry in which of its contexts to look.
// With an empty subject it looks in the default one.
func (c *Client) ByID(ctx context.Context, id ID, subject string) (Registered, error) {
	return c.cached(ctx, cacheKey{kind: byID, id: id, subject: subject}, 0, func() (Registered, error) {
		path := "/schemas/ids/" + id.String()
		if id.isGUID() {
			path = "/schemas/guids/" + id.String()
		}
		found, err := c.getSchema(sr.WithParams(ctx, sr.Subject(subject)), path)
		if err != nil {
			return Registered{}, err
		}
		found.ID = id.Number
		if err := c.placeInSubject(ctx, &found, subject); err != nil {
			return Registered{}, err
		}
		return c.parse(ctx, found)
	})
}

// placeInSubject sets the version that a schema has in a subject, or 0 if it has none.
// An older registry gives no subject with a schema. Its answer to a look-up has it, with its context.
func (c *Client) placeInSubject(ctx context.Context, found *entry, subject string) error {
	if found.Subject == "" && checkSubject(subject) == nil {
		var listed entry
		body := sr.Schema{Schema: found.Schema, References: found.References}
		err := c.requestOptional(sr.WithParams(ctx, sr.ShowDeleted), post(subjectPath(subject), body, &listed))
		// Any other error means that the subject is closed to this user, or cannot hold the schema. The data is readable all the same.
		if failure.IsTemporary(err) || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		found.Subject = listed.Subject
		found.Version = listed.Version
	}
	_, wanted := splitContext(subject)
	if _, name := splitContext(found.Subject); name != wanted {
		found.Version = 0
	}
	found.Subject = cmp.Or(found.Subject, subject)
	return nil
}

// Latest returns a subject's latest version.
func (c *Client) Latest(ctx context.Context, subject string) (Registered, error) {
	if err := checkSubject(subject); err != nil {
		return Registered{}, err
	}
	return c.cached(ctx, cacheKey{kind: latest, subject: subject}, c.config.LatestTTL, func() (Registered, error) {
		found, err := c.getSchema(ctx, versionPath(subject, "latest"))
		if err != nil {
			return Registered{}, err
		}
		found.Subject = cmp.Or(found.Subject, subject)
		return c.parse(ctx, found)
	})
}

// Register adds s, which has no references, to a subject, unless it is there already.
// It fails with [ErrRule] if the subject has rules for writing. A success is remembered permanently,
// so a writer must also call [Client.CheckSubjectRules].
func (c *Client) Register(ctx context.Context, subject string, s *avrovalue.Schema) (Registered, error) {
	return c.identify(ctx, cacheKey{kind: registration, subject: subject, text: s.Text()}, s)
}

// LookUp finds s, which has no references, among a subject's versions. It treats rules as [Client.Register] does.
func (c *Client) LookUp(ctx context.Context, subject string, s *avrovalue.Schema) (Registered, error) {
	return c.identify(ctx, cacheKey{kind: lookUp, subject: subject, text: s.Text()}, s)
}

func (c *Client) identify(ctx context.Context, key cacheKey, s *avrovalue.Schema) (Registered, error) {
	if err := checkSubject(key.subject); err != nil {
		return Registered{}, err
	}
	return c.cached(ctx, key, 0, func() (Registered, error) {
		if err := c.checkLatestRules(ctx, key.subject); err != nil {
			return Registered{}, err
		}
		ctx := ctx
		if c.config.Normalize {
			ctx = sr.WithParams(ctx, sr.Normalize)
		}
		path := subjectPath(key.subject)
		if key.kind == registration {
			path += "/versions"
		}
		var found entry
		send := post(path, sr.Schema{Schema: key.text}, &found)
		err := c.request(ctx, func(ctx context.Context, client *sr.Client) error {
			err := send(ctx, client)
			return expect(found.ID > 0, err)
		})
		if err != nil {
			return Registered{}, err
		}
		// The registry may have added rules from its own configuration.
		return c.describe(found, s), c.checkWriting(found.RuleSet)
	})
}

func subjectPath(subject string) string { return "/subjects/" + url.PathEscape(subject) }

func versionPath(subject, version string) string {
	return subjectPath(subject) + "/versions/" + version
}

// checkSubject rejects the names that would change the meaning of a path.
func checkSubject(subject string) error {
	if subject == "" || subject == "." || subject == ".." {
		return fmt.Errorf("a subject cannot be called %q", subject)
	}
	return nil
}

func (c *Client) getSchema(ctx context.Context, path string) (found entry, err error) {
	err = c.request(ctx, func(ctx context.Context, client *sr.Client) error {
		err := get(path, &found)(ctx, client)
		return expect(found.Schema != "", err)
	})
	return found, err
}

// version finds a deleted version too, because old records may still need it.
func (c *Client) version(ctx context.Context, subject string, version int) (entry, error) {
	if err := checkSubject(subject); err != nil {
		return entry{}, err
	}
	return c.getSchema(sr.WithParams(ctx, sr.ShowDeleted), versionPath(subject, strconv.Itoa(version)))
}

func (c *Client) parse(ctx context.Context, found entry) (Registered, error) {
	if found.Type != "" && found.Type != "AVRO" {
		return Registered{}, fmt.Errorf("it is a %.20s schema, and %w", found.Type, ErrNotAvro)
	}
	r := resolver{client: c, seen: map[sr.SchemaReference]bool{}}
	if err := r.add(ctx, found.Subject, found.References); err != nil {
		return Registered{}, err
	}
	schema, err := avrovalue.Parse(found.Schema, r.texts, c.config.Avro)
	if err != nil {
		return Registered{}, err
	}
	if found.Version > 0 {
		schema.DefaultVersion(int32(found.Version))
	}
	return c.describe(found, schema), nil
}

func (c *Client) describe(found entry, s *avrovalue.Schema) Registered {
	r := Registered{
		ID:          found.ID,
		Version:     found.Version,
		Schema:      s,
		CannotRead:  c.checkReading(found.RuleSet),
		CannotWrite: c.checkWriting(found.RuleSet),
	}
	guid, err := hex.DecodeString(strings.ReplaceAll(found.GUID, "-", ""))
	if err == nil && len(guid) == len(r.GUID) {
		r.GUID = [16]byte(guid)
	}
	return r
}
