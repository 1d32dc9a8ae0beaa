package cluster

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/ferrule-connect/ferrule/host/internal/outage"
	"github.com/ferrule-connect/ferrule/host/internal/tick"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// leaveTimeout bounds leaving the group. If that fails, the others wait for the session to time out.
const leaveTimeout = 2 * time.Second

// A member is this worker's place in the group. franz-go's own group code serves only consumers, so it sends the requests itself.
type member struct {
	*Cluster
	*Group
	tables  []*table
	client  *kgo.Client
	rejoin  tick.Signal
	refused chan error

	mu         sync.Mutex
	id         string // the coordinator's name for this worker; empty before it has one
	generation int32
	lease      *time.Timer // stops the tasks once the coordinator may have given them to others
	renewed    time.Time
	cutOffErr  error // why it has no plan
}

// open makes the clients. It checks the group and the existing topics before it creates a topic.
func (m *member) open(ctx context.Context) (err error) {
	m.rejoin = make(tick.Signal, 1)
	m.refused = make(chan error, 1)
	m.cutOffErr = ErrStarting
	m.lease = time.AfterFunc(m.SessionTimeout, func() { m.cutOff(errors.New("no heartbeat was answered for session.timeout.ms")) })
	m.lease.Stop()
	m.client, err = m.Client.NewClient(kafka.Owner{Log: m.options.Log, Refused: func(err error) {
		select {
		case m.refused <- err:
		default:
		}
	}})
	if err != nil {
		return err
	}
	admin := kadm.NewClient(m.client)
	err = outage.New(m.options.Log, "kafka").Retry(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		err := m.checkGroup(ctx, admin)
		var missing []*topic
		for _, t := range m.tables {
			exists, found := t.topic.check(ctx, admin)
			err = cmp.Or(err, found)
			if !exists {
				missing = append(missing, t.topic)
			}
		}
		for _, t := range missing {
			if err == nil {
				err = t.create(ctx, admin)
			}
		}
		select {
		case err = <-m.refused:
		default:
		}
		return err
	})
	for _, t := range m.tables {
		if err == nil {
			err = t.topic.connect()
		}
	}
	return err
}

func (m *member) start(ctx context.Context, parts *errgroup.Group) {
	for _, t := range m.tables {
		parts.Go(func() error { return t.topic.read(ctx, t.apply) })
	}
	parts.Go(func() error { return unlessStopped(ctx, m.sendHeartbeats(ctx)) })
	parts.Go(func() error { return unlessStopped(ctx, m.stayInGroup(ctx)) })
}

// load reads the tables, and checks that their topics belong to this group.
func (m *member) load(ctx context.Context) error {
	brokers := outage.New(m.options.Log, "kafka")
	// All tables are read before any is written, so that nothing is added to another program's topics.
	for _, t := range m.tables {
		if err := brokers.Retry(ctx, func() error { return t.sync(ctx) }); err != nil {
			return err
		}
	}
	for _, t := range m.tables {
		if err := brokers.Retry(ctx, func() error { return t.mark(ctx) }); err != nil {
			return err
		}
	}
	return nil
}

func (m *member) close() {
	m.lease.Stop()
	if id, _ := m.session(); id != "" {
		ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
		defer cancel()
		request := kmsg.NewPtrLeaveGroupRequest()
		request.Group, request.MemberID, request.Members = m.ID, id, []kmsg.LeaveGroupRequestMember{{MemberID: id}}
		if _, err := request.RequestWith(ctx, m.client); err != nil {
			m.options.Log.Warn("could not leave the group, so its tasks wait for the session to time out", "error", err)
		}
	}
	for _, t := range m.tables {
		if t.topic.client != nil {
			t.topic.client.Close()
		}
	}
	if m.client != nil {
		m.client.Close()
	}
}
