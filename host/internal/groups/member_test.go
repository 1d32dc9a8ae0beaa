package groups

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAnOffsetOfATopicThatIsNotDescribedIsAnError(t *testing.T) {
	id := [16]byte{1}
	response := &kmsg.OffsetFetchResponse{Groups: []kmsg.OffsetFetchResponseGroup{{Topics: []kmsg.OffsetFetchResponseGroupTopic{
		{TopicID: id, Partitions: []kmsg.OffsetFetchResponseGroupTopicPartition{{Offset: 7}}},
	}}}}
	offsets, err := Fetched(response, kadm.TopicDetails{"in": {ID: id}})
	if err != nil || offsets["in"][0].At != 7 {
		t.Errorf("with the topic described, got %v and %v", offsets, err)
	}
	offsets, err = Fetched(response, kadm.TopicDetails{"in": {}})
	if err == nil {
		t.Errorf("without the topic's id, got %v and no error", offsets)
	}
}

func TestAnOffsetIsTiedToItsTopicWithinOneCluster(t *testing.T) {
	old, current, none := [16]byte{1}, [16]byte{2}, [16]byte{}
	for _, c := range []struct {
		name, metadata string
		topic          [16]byte
		want           bool
	}{
		{"the same topic", Metadata("east", current), current, false},
		{"a deleted topic", Metadata("east", old), current, true},
		{"the same topic, marked", MarkLater(Metadata("east", current)), current, false},
		{"a deleted topic, marked", MarkLater(Metadata("east", old)), current, true},
		{"a mirror's copy", Metadata("west", old), current, false},
		{"another program's offset", "consumer-1-5c2f", current, false},
		{"no metadata", "", current, false},
		{"brokers that had no topic ids", Metadata("east", none), current, false},
		{"brokers that have no topic ids", Metadata("east", old), none, false},
	} {
		if got := IsOfOtherTopic(c.metadata, "east", c.topic); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}
