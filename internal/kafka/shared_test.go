package kafka

import (
	"sync"
	"testing"
)

// The race detector fails this if the options of two tasks share anything that franz-go writes to.
func TestTasksMakeTheirClientsAtTheSameTime(t *testing.T) {
	for _, role := range []Role{Consumer, Producer, Admin} {
		c, problems := Parse(role, map[string]string{"bootstrap.servers": "127.0.0.1:1", "group.id": "g", "compression.type": "lz4"})
		if err := problems.Err(); err != nil {
			t.Fatal(err)
		}
		var tasks sync.WaitGroup
		for task := range 4 {
			tasks.Go(func() {
				client, err := c.NewClient(Owner{Task: task}, c.MemberOptions(task)...)
				if err != nil {
					t.Error(err)
					return
				}
				client.Close()
			})
		}
		tasks.Wait()
	}
}
