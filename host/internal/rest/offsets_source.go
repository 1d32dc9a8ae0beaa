package rest

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
)

// sourceOffsets is the offsetStore of a source, whose offsets the cluster stores.
type sourceOffsets struct {
	cluster   *cluster.Cluster
	connector *config.Connector
}

func (s sourceOffsets) shape() connector.OffsetShaper {
	if shaper, ok := s.connector.Source.(connector.OffsetShaper); ok {
		return shaper
	}
	return plainShape{}
}

func (s sourceOffsets) list(ctx context.Context) (all []offsetBody, _ error) {
	offsets, err := s.cluster.Offsets(ctx, s.connector.Name)
	for _, partition := range slices.Sorted(maps.Keys(offsets)) {
		var o offsetBody
		o.Partition, o.Offset = s.shape().ShowOffset(partition, offsets[partition])
		all = append(all, o)
	}
	return all, err
}

func (s sourceOffsets) alter(ctx context.Context, given []offsetBody) error {
	if !s.connector.Source.Plan().StoresOffsets {
		return badRequest("this source has no offsets: the other side remembers what it has delivered")
	}
	offsets := map[string]string{}
	for i, o := range given {
		partition, offset, err := s.shape().ReadOffset(o.Partition, o.Offset)
		if err != nil {
			return badRequest("offsets[%d]: %v", i, err)
		}
		offsets[partition] = offset
	}
	return s.cluster.AlterOffsets(ctx, s.connector.Name, offsets)
}

func (s sourceOffsets) reset(ctx context.Context) error {
	offsets, err := s.cluster.Offsets(ctx, s.connector.Name)
	if err != nil || len(offsets) == 0 {
		return err
	}
	for partition := range offsets {
		offsets[partition] = "" // An empty offset deletes the partition.
	}
	return s.cluster.AlterOffsets(ctx, s.connector.Name, offsets)
}

// plainShape shows the partition and offset strings unchanged, for a source that is not a [connector.OffsetShaper].
type plainShape struct{}

func (plainShape) ShowOffset(partition, offset string) (_, _ map[string]any) {
	return map[string]any{"name": partition}, map[string]any{"value": offset}
}

func (plainShape) ReadOffset(partition, offset map[string]any) (string, string, error) {
	name, named := partition["name"].(string)
	value, _ := offset["value"].(string)
	if !named || offset != nil && value == "" {
		return "", "", errors.New(`the partition must be {"name": TEXT}, and the offset {"value": TEXT} or null`)
	}
	return name, value, nil
}
