package kafka

import "github.com/twmb/franz-go/pkg/kgo"

// ownPartitionFirst lets a record's own partition win, as Java's producer does.
type ownPartitionFirst struct{ others kgo.Partitioner }

func (p ownPartitionFirst) ForTopic(topic string) kgo.TopicPartitioner {
	return topicPartitioner{p.others.ForTopic(topic)}
}

type topicPartitioner struct{ kgo.TopicPartitioner }

func (p topicPartitioner) RequiresConsistency(r *kgo.Record) bool {
	return r.Partition >= 0 || p.TopicPartitioner.RequiresConsistency(r)
}

// PartitionByBackup is the method that the client calls, where a partitioner has it.
func (p topicPartitioner) PartitionByBackup(r *kgo.Record, n int, backups kgo.TopicBackupIter) int {
	if r.Partition >= 0 {
		return int(r.Partition)
	}
	if byBackup, ok := p.TopicPartitioner.(kgo.TopicBackupPartitioner); ok {
		return byBackup.PartitionByBackup(r, n, backups)
	}
	return p.Partition(r, n)
}
