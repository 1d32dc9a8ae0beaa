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
	"github.com/ferrule-connect/ferrule/host/internal/task"
)

// sinkOffsets are those of its consumer group.
type sinkOffsets struct {
	*api
	connector *config.Connector
}

func (s sinkOffsets) list(ctx context.Context) (all []offsetBody, _ error) {
	offsets, err := task.GroupOffsets(ctx, s.connector)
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
	return s.explain(task.AlterGroup(ctx, s.Config, s.connector, s.Log, set, removed))
}

func (s sinkOffsets) reset(ctx context.Context) error {
	return s.explain(task.ResetGroup(ctx, s.Config, s.connector, s.Log))
}

func (s sinkOffsets) explain(err error) error {
	switch {
	case errors.Is(err, task.ErrGroupInUse):
		return refuse(http.StatusConflict, "the consumer group %s still has members; stop whatever else uses it, or try again once their sessions have timed out", s.connector.Consumer.Group)
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return badRequest("%v", err)
	default:
		return err
	}
}
