package groups

import "testing"

func TestAnOffsetIsTiedToItsTopicWithinOneCluster(t *testing.T) {
	old, current, none := [16]byte{1}, [16]byte{2}, [16]byte{}
	for _, c := range []struct {
		name, metadata string
		topic          [16]byte
		want           bool
	}{
		{"the same topic", Metadata("east", current), current, false},
		{"a deleted topic", Metadata("east", old), current, true},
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
