//go:build real

package faults

import (
	"math/rand/v2"
)

// Deleting a topic destroys its records. So that the checker can still demand every input, these faults first
// wait until nothing in the topic is unread. The connectors keep running throughout.

// recreateInput deletes the sinks' input topic, and creates it again. The numbering of the inputs goes on in the new topic.
func (s *suite) recreateInput(*rand.Rand) {
	s.drain()
	// The new topic must start with an input of partition 0.
	feed := s.input.feed
	must(s.t, feed.send(s.t.Context(), partitions-feed.count()%partitions))
	for _, r := range feed.readers {
		s.awaitSettled(r, feed.count())
	}

	s.kafka.recreateTopics(s.input.topic)
	s.input.first = feed.count()
	s.startFeeds()
}

// recreateOutputs deletes every topic that connectors write to, the DLQ included, and creates them again.
func (s *suite) recreateOutputs(*rand.Rand) {
	s.drain()
	var topics []topic
	for _, output := range s.outputs {
		output.finish()
		topics = append(topics, output.topic)
	}

	s.kafka.recreateTopics(topics...)
	for _, output := range s.outputs {
		output.start()
	}
	// The next inputs include one that fails in the plugin, so no connector can catch up without the new DLQ.
	for _, f := range s.feeds {
		must(s.t, f.send(s.t.Context(), 2*failEvery))
	}
	s.startFeeds()
}

// recreateTopics deletes the topics, and creates them again. Each comes back empty and with a new topic id.
func (k *kafkaClient) recreateTopics(topics ...topic) {
	k.t.Helper()
	for _, topic := range topics {
		_, err := k.admin.DeleteTopic(k.t.Context(), topic.name)
		must(k.t, err)
	}
	k.awaitTopics(topics, false)
	k.createTopics(topics...)
	for _, topic := range topics {
		k.client.PurgeTopicsFromClient(topic.name)
	}
}
