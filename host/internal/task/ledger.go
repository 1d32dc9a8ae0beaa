package task

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/kafkawrite"
)

// A ledger's topic has one record for each input that is written. Its key is the digest of the input's
// id. Its value is ledgerFormat and then the digest of what the decoder made, which tells a message that
// comes again from another one with the same id. Every later release must read every earlier format.
const ledgerFormat = 1

// ledgerPatience bounds one attempt at reading the ledger.
const ledgerPatience = 5 * time.Minute

// A digest is the first half of a SHA-256.
type digest [16]byte

func digestOf(p []byte) digest {
	sum := sha256.Sum256(p)
	return digest(sum[:len(digest{})])
}

// ids maps the latest ids to their contents. Only Peek and Add are used, so the oldest leaves first.
type ids = simplelru.LRU[digest, digest]

func (s *onceSource) createLedger(ctx context.Context) error {
	configs := map[string]*string{"cleanup.policy": new("delete"), "retention.ms": new(strconv.FormatInt(s.Window.Milliseconds(), 10))}
	if err := s.ensureTopic(ctx, s.Topic, -1, configs); err != nil {
		return fmt.Errorf("the topic %s, for the ids of what is written, cannot be created: %w", s.Topic, err)
	}
	return nil
}

func (s *onceSource) ledgerEntry(id, content digest) connector.Message {
	return kafkawrite.Message("", s.Topic, 0, abi.None, &connector.Wire{Key: id[:], Value: append([]byte{ledgerFormat}, content[:]...)})
}

// readLedger reads the latest ids, to the end. The task holds the transactional id by now, so none can follow.
func (s *onceSource) readLedger(ctx context.Context) (*ids, error) {
	ctx, cancel := context.WithTimeout(ctx, ledgerPatience)
	defer cancel()
	client, err := kgo.NewClient(append(s.connector.Consumer.OptionsWithoutGroup(s.ID), kgo.WithLogger(kafka.Logger(s.Log)), kafka.WatchRefusals(s.fail),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	first, end, err := bounds(ctx, kadm.NewClient(client), s.Topic)
	if err != nil {
		return nil, kafkawrite.Classify(err)
	}

	known, err := simplelru.NewLRU[digest, digest](s.MaxIDs, nil)
	if err != nil {
		return nil, err
	}
	note := func(r *kgo.Record) error {
		if len(r.Key) != len(digest{}) || len(r.Value) != 1+len(digest{}) || r.Value[0] != ledgerFormat {
			return fmt.Errorf("%s[0]@%d is not an id that this Ferrule can read; upgrade it, or name a topic that holds nothing else", s.Topic, r.Offset)
		}
		known.Add(digest(r.Key), digest(r.Value[1:]))
		return nil
	}
	// Markers and aborted records take offsets too, so it reaches further back until it has enough.
	for reach := int64(3 * s.MaxIDs); first < end; reach *= 4 {
		from := max(first, end-reach)
		known.Purge()
		if err := readRange(ctx, client, s.Topic, from, end, note); err != nil {
			return nil, err
		}
		if from == first || known.Len() == s.MaxIDs {
			break
		}
	}
	return known, nil
}
