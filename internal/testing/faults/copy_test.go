//go:build real

package faults

import (
	"strings"

	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// workerConfig returns the settings of a worker that connects straight to the brokers, and otherwise keeps its defaults.
func workerConfig(cluster *peer.Cluster) config {
	return config{"bootstrap.servers": strings.Join(cluster.Addrs(), ",")}
}

// copyConfig returns the config of a connector that copies one topic to another.
func copyConfig(name, from, to string) config {
	return config{"name": name, "connector.class": "KafkaSink", "topics": from, "target.topic": to}
}
