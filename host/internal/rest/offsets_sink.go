package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/groups"
)

// sinkOffsets are the offsets of a sink's consumer group.
type sinkOffsets struct {
	api       *api
	connector *config.Connector
}

func (s sinkOffsets) group() groups.Group { return groups.Of(s.api.Config, s.connector, s.api.Log) }

func (s sinkOffsets) list(ctx context.Context) (all []offsetBody, _ error) {
	offsets, err := s.group().Offsets(ctx)
	for _, o := range offsets.Sorted() {
		all = append(all, offsetBody{map[string]any{"kafka_topic": o.Topic, "kafka_partition": o.Partition}, map[string]any{"kafka_offset": o.At}})
	}
	return all, err
}

func (s sinkOffsets) alter(ctx context.Context, given []offsetBody) error {
	set, removed := kadm.Offsets{}, kadm.TopicsSet{}
	for i, o := range given {
		topic, _ := o.Partition["kafka_topic"].(string)
		// Connect takes the numbers as text too.
		partition, err := strconv.ParseUint(fmt.Sprint(o.Partition["kafka_partition"]), 10, 31)
		if topic == "" || err != nil {
			return badRequest("offsets[%d]: a sink's partition needs kafka_topic, and kafka_partition, a whole number from 0", i)
		}
		if o.Offset == nil {
			removed.Add(topic, int32(partition))
			continue
		}
		at, err := strconv.ParseUint(fmt.Sprint(o.Offset["kafka_offset"]), 10, 63)
		if err != nil {
			return badRequest("offsets[%d]: a sink's offset is null, or has kafka_offset, a whole number from 0", i)
		}
		set.AddOffset(topic, int32(partition), int64(at), -1)
	}
	return s.explain(s.group().Alter(ctx, set, removed))
}

func (s sinkOffsets) reset(ctx context.Context) error {
	return s.explain(s.group().Reset(ctx))
}

func (s sinkOffsets) explain(err error) error {
	switch {
	case errors.Is(err, groups.ErrInUse):
		return refuse(http.StatusConflict, "the consumer group %s still has members; stop whatever else uses it, or try again once their sessions have timed out", s.connector.Consumer.Group)
	case errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, groups.ErrPastEnd):
		return badRequest("%v", err)
	default:
		return err
	}
}
