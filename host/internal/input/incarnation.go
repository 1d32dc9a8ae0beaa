package input

import (
	"context"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ferrule-connect/ferrule/host/internal/groups"
)

// firstIDsTimeout bounds the question about the topics' first ids.
const firstIDsTimeout = 10 * time.Second

// learnFirstIDs adds the topics to k.firstIDs. A sink may have no right but to read its topics, so a failure does not stop it.
func (k *kafkaInput) learnFirstIDs(ctx context.Context, topics kadm.TopicDetails) {
	missing := maps.Clone(topics)
	maps.DeleteFunc(missing, func(name string, topic kadm.TopicDetail) bool {
		_, known := k.firstIDs[name]
		return known || topic.ID == kadm.TopicID{}
	})
	if len(missing) == 0 {
		return
	}
	attempt, cancel := context.WithTimeout(ctx, firstIDsTimeout)
	defer cancel()
	first, err := k.group.FirstIDs(attempt, missing)
	if err != nil && ctx.Err() == nil {
		k.task.Self.Log.Info("cannot look up whether the topics have been created again, so that is assumed for each partition with no offset",
			"topic", k.task.Worker.StartTopic, "error", err)
	}
	maps.Copy(k.firstIDs, first)
}

// isLaterTopic reports whether a partition's topic may have replaced another of the same name. The answer is committed with
// each offset, so it stays the same for the records that are read again after a restart, whichever worker reads them.
func (d description) isLaterTopic(p partition, firstIDs map[string]kadm.TopicID) bool {
	id := d.metadata.Topics[p.topic].ID
	unmarked := groups.Metadata(d.metadata.Cluster, id)
	committed, hasOffset := d.committed.Lookup(p.topic, p.number)
	first, firstIsKnown := firstIDs[p.topic]
	switch {
	case id == kadm.TopicID{}: // Brokers before Kafka 2.8 have no topic ids.
		return false
	case committed.Metadata == unmarked:
		return false
	case committed.Metadata == groups.MarkLater(unmarked):
		return true
	case firstIsKnown:
		return first != id
	default:
		// Kafka deletes a topic's offsets with it. So with an offset of its own, the group is in the middle of this topic.
		return !hasOffset || committed.Metadata == groups.Unread || groups.IsOfOtherTopic(committed.Metadata, d.metadata.Cluster, id)
	}
}
