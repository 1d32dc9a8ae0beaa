package cluster

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/internal/rollout"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

const (
	// moduleKey is followed by a module's hash, an upload's id and a chunk's number, with colons between them.
	// The id keeps the deletion of one upload from deleting a later one of the same module.
	moduleKey = "module:"
	// chunkSize fits in one record under the brokers' default limit. It is part of the stored format.
	chunkSize = 512 << 10
	// transferTimeout bounds writing or reading one module.
	transferTimeout = 2 * time.Minute
	// segmentBytes is small, because Kafka frees a deleted module's space only once its segment is full.
	segmentBytes = "67108864"
)

// ErrNotStored says that the cluster's topic has no copy of a module.
var ErrNotStored = errors.New("the cluster has no copy of it")

func chunkPrefix(id string, u rollout.Upload) string {
	return keyMark + moduleKey + u.Hash + ":" + id + ":"
}

func chunksOf(u rollout.Upload) int { return int((u.Size + chunkSize - 1) / chunkSize) }

// withModules calls use with a client that lasts for one transfer. It adds the remedy to a refusal of access.
func (c *Cluster) withModules(ctx context.Context, use func(context.Context, *topic) error) error {
	g := c.options.Group
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	client, err := g.Client.NewClient(kafka.Owner{Log: c.options.Log})
	if err != nil {
		return err
	}
	defer client.Close()
	err = use(ctx, &topic{Group: g, Topic: g.Modules, log: c.options.Log, client: client})
	if kafka.IsAny(err, kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.PolicyViolation) {
		return fmt.Errorf("%w; grant the workers Read, Write and Describe on the topic %s, and either grant Create or create it with one partition and cleanup.policy=compact", err, g.Modules.Name)
	}
	return err
}

// StoreModule writes a module to the cluster's topic, unless it is there. The stored modules may take limit bytes together.
func (c *Cluster) StoreModule(ctx context.Context, hash string, wasm []byte, limit int64) error {
	if _, isStored := c.Rollouts().Stored(hash); isStored {
		return nil
	}
	if err := c.Rollouts().HasRoom(int64(len(wasm)), limit); err != nil {
		return err
	}
	return c.withModules(ctx, func(ctx context.Context, t *topic) error {
		end, err := t.ensure(ctx)
		if err != nil {
			return err
		}
		id := rand.Text()
		upload := rollout.Upload{Hash: hash, Size: int64(len(wasm)), Offset: end, Started: time.Now().UTC(), Phase: rollout.Writing}
		err = c.UpdateRollouts(ctx, func(s rollout.State) error {
			err := s.HasRoom(upload.Size, limit)
			s.Uploads[id] = upload
			return err
		})
		if err != nil {
			return err
		}
		phase := rollout.Written
		writeErr := t.writeChunks(ctx, id, upload, slices.Collect(slices.Chunk(wasm, chunkSize)))
		if writeErr != nil {
			phase = rollout.Removing
		}
		return errors.Join(writeErr, c.setPhase(ctx, id, phase))
	})
}

// ensure creates the topic if it is missing, and returns its end.
func (t *topic) ensure(ctx context.Context) (end int64, _ error) {
	admin := kadm.NewClient(t.client)
	exists, err := t.check(ctx, admin)
	if err != nil {
		return 0, err
	}
	if !exists {
		configs := map[string]string{"segment.bytes": segmentBytes}
		maps.Copy(configs, t.Topic.Configs)
		t.Topic.Configs = configs
		return 0, t.create(ctx, admin)
	}
	ends, err := kafka.ListOffsets(ctx, admin.ListEndOffsets, t.Name)
	return ends[t.Name][0].Offset, t.describe(err)
}

// writeChunks writes an upload's chunks. A nil chunk is a tombstone.
func (t *topic) writeChunks(ctx context.Context, id string, u rollout.Upload, chunks [][]byte) error {
	var records []*kgo.Record
	for i, chunk := range chunks {
		records = append(records, &kgo.Record{Topic: t.Name, Key: []byte(chunkPrefix(id, u) + strconv.Itoa(i)), Value: chunk})
	}
	return t.describe(kafka.Send(ctx, t.client, records))
}

func (c *Cluster) setPhase(ctx context.Context, id string, phase rollout.UploadPhase) error {
	return c.UpdateRollouts(ctx, func(s rollout.State) error {
		if !s.SetPhase(id, phase) && phase != rollout.Removing {
			return errors.New("its upload took too long, and was given up")
		}
		return nil
	})
}

// FetchModule reads a module from the cluster's topic, and checks its hash.
// It gives up a copy that is damaged, so that a worker which has the module stores it again.
func (c *Cluster) FetchModule(ctx context.Context, hash string) ([]byte, error) {
	state := c.Rollouts()
	id, isStored := state.Stored(hash)
	if !isStored {
		return nil, ErrNotStored
	}
	upload := state.Uploads[id]
	wasm := make([]byte, upload.Size)
	prefix := chunkPrefix(id, upload)
	missing := map[int]bool{}
	for i := range chunksOf(upload) {
		missing[i] = true
	}
	errWhole := errors.New("every chunk is read")
	err := c.withModules(ctx, func(ctx context.Context, t *topic) error {
		err := t.Client.ReadFrom(ctx, kafka.Owner{Log: t.log}, t.Name, upload.Offset, func(r *kgo.Record) error {
			number, isOwn := strings.CutPrefix(string(r.Key), prefix)
			if i, err := strconv.Atoi(number); isOwn && err == nil && missing[i] {
				copy(wasm[i*chunkSize:], r.Value)
				delete(missing, i)
			}
			if len(missing) == 0 {
				return errWhole
			}
			return nil
		})
		// One broker's word does not prove that the topic is deleted. If it is, the next attempt finds a new and empty one.
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			_, createErr := t.ensure(ctx)
			return errors.Join(err, createErr)
		}
		return err
	})
	if err != nil && !errors.Is(err, errWhole) {
		return nil, fmt.Errorf("reading it from %s: %w", c.options.Group.Modules.Name, err)
	}
	if fmt.Sprintf("%x", sha256.Sum256(wasm)) != hash {
		damage := fmt.Errorf("its copy in %s is damaged or deleted", c.options.Group.Modules.Name)
		return nil, errors.Join(damage, c.setPhase(ctx, id, rollout.Removing))
	}
	return wasm, nil
}

// RemoveModules deletes the chunks of the uploads that are no longer needed. Several workers may do so at once.
func (c *Cluster) RemoveModules(ctx context.Context) error {
	obsolete := c.Rollouts().Uploads
	maps.DeleteFunc(obsolete, func(_ string, u rollout.Upload) bool { return u.Phase != rollout.Removing })
	if len(obsolete) == 0 {
		return nil
	}
	return c.withModules(ctx, func(ctx context.Context, t *topic) error {
		if _, err := t.ensure(ctx); err != nil {
			return err
		}
		for id, u := range obsolete {
			if err := t.writeChunks(ctx, id, u, make([][]byte, chunksOf(u))); err != nil {
				return err
			}
		}
		return c.UpdateRollouts(ctx, func(s rollout.State) error {
			for id := range obsolete {
				delete(s.Uploads, id)
			}
			return nil
		})
	})
}
