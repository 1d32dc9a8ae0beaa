package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// ownerKey records which group a topic belongs to, and which of the group's three topics it is.
const ownerKey = "owner:"

const howToMigrate = "give Ferrule a group.id and three storage topics of its own, stop each connector in Kafka Connect, and create it " +
	"in Ferrule under the same name: a sink then resumes from its offsets (docs/migrating.md)"

// A Group holds the settings of distributed mode.
type Group struct {
	ID                         string
	Client                     *kafka.Config
	Configs, Statuses, Offsets Topic
	Modules                    Topic // created only when it is needed

	SessionTimeout, HeartbeatInterval, RebalanceTimeout time.Duration
}

// A Topic is one of a group's storage topics.
type Topic struct {
	Setting  string // the worker setting that names the topic
	Name     string
	Replicas int16
	Configs  map[string]string // used when the topic is created
}

func (t *topic) foreign(why string) error {
	return fmt.Errorf("%s: %s %s, so it may be Kafka Connect's, which Ferrule cannot share; %s", t.Setting, t.Name, why, howToMigrate)
}

// checkGroup returns an error if another program uses or has used the group id.
func (g *Group) checkGroup(ctx context.Context, admin *kadm.Client) error {
	groups, err := admin.DescribeGroups(ctx, g.ID)
	if err == nil {
		err = groups.Error()
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return kafka.Classify(fmt.Errorf("group.id: describing %s: %w", g.ID, err))
	}
	if kind := groups[g.ID].ProtocolType; kind != "" && kind != protocolType {
		return g.foreignGroup()
	}
	return nil
}

func (g *Group) foreignGroup() error {
	return fmt.Errorf("group.id: %s is the group of a Kafka Connect cluster or of some consumers, which Ferrule cannot join; %s", g.ID, howToMigrate)
}

// check reports whether the topic exists. It returns an error if the topic cannot hold a table.
func (t *topic) check(ctx context.Context, admin *kadm.Client) (exists bool, _ error) {
	topics, err := admin.ListTopics(ctx, t.Name)
	if err == nil && topics.Has(t.Name) {
		err = topics[t.Name].Err
	}
	if err != nil || !topics.Has(t.Name) {
		return false, kafka.Classify(t.describe(err))
	}
	if n := len(topics[t.Name].Partitions); n != 1 {
		return true, t.foreign(fmt.Sprintf("has %d partitions, where Ferrule's have one", n))
	}
	// If the principal may not describe the topic's settings, they are assumed to be right.
	configs, _ := admin.DescribeTopicConfigs(ctx, t.Name)
	for _, resource := range configs {
		for _, c := range resource.Configs {
			if c.Key == "cleanup.policy" && c.MaybeValue() != "compact" {
				return true, fmt.Errorf("%s: %s has cleanup.policy=%s, under which Kafka would delete what it holds; set it to compact", t.Setting, t.Name, c.MaybeValue())
			}
		}
	}
	return true, nil
}

func (t *topic) describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s: %w", t.Setting, t.Name, err)
}

func (t *topic) create(ctx context.Context, admin *kadm.Client) error {
	configs := map[string]*string{}
	for name, value := range t.Topic.Configs {
		configs[name] = &value
	}
	configs["cleanup.policy"] = new("compact")
	err := kafka.CreateTopic(ctx, admin, t.Name, 1, t.Replicas, configs)
	if errors.Is(err, kerr.InvalidReplicationFactor) {
		err = fmt.Errorf("%w; lower the replication.factor beside this setting", err)
	}
	return kafka.Classify(t.describe(err))
}

// mark records that the table's topic belongs to this group, and fails if it belongs to another. Read the table first.
func (t *table) mark(ctx context.Context) error {
	want := fmt.Sprintf("the %s of the group %s", t.topic.Setting, t.topic.ID)
	switch owner, marked := get[string](t, ownerKey); {
	case !marked:
		return kafka.Classify(t.put(ctx, changes{ownerKey: want}))
	case owner != want:
		return fmt.Errorf("%s: %s is %s; name a topic of its own", t.topic.Setting, t.topic.Name, owner)
	default:
		return nil
	}
}
