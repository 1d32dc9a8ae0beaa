//go:build real

package host_test

import (
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// Kafka is real here, and Zeebe is the stand-in.
func TestRealTopicThatIsCreatedAgainHasNewMessageIDs(t *testing.T) {
	s := newSite(t).startServices(1, nil)
	addr := peer.Kafka(t, nil).Addr
	s.worker["bootstrap.servers"] = addr
	s.Cluster = kafkatest.Connect(t, addr)
	s.CreateTopic("in", 1)
	s.checkIDsOfRecreatedTopics()
}
