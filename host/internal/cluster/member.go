package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/ferrule-connect/ferrule/host/internal/outage"
	"github.com/ferrule-connect/ferrule/internal/kafkaconf"
)

// leavePatience bounds the goodbye, without which the others wait for the session to time out.
const leavePatience = 2 * time.Second

// A member is this worker's place in the group. franz-go's own group code serves only consumers, so it sends the requests itself.
type member struct {
	*Cluster
	*Group
	tables  []*table
	client  *kgo.Client
	rejoin  signal
	refused chan error

	mu         sync.Mutex
	id         string // the coordinator's name for this worker; empty before it has one
	generation int32
	lease      *time.Timer // stops the tasks once the coordinator may have given them to others
	renewed    time.Time
	out        error // why it has no plan
}

// open makes the clients, and checks all that is there before it creates anything.
func (m *member) open(ctx context.Context) (err error) {
	m.rejoin, m.refused, m.out = make(signal, 1), make(chan error, 1), ErrStarting
	m.lease = time.AfterFunc(m.SessionTimeout, func() { m.cutOff(errors.New("no heartbeat was answered for session.timeout.ms")) })
	m.lease.Stop()
	m.client, err = kgo.NewClient(append(m.Client.Options(0), kgo.WithLogger(kafkaconf.Logger(m.options.Log)), kafkaconf.WatchRefusals(func(err error) {
		select {
		case m.refused <- err:
		default:
		}
	}))...)
	if err != nil {
		return err
	}
	admin := kadm.NewClient(m.client)
	err = outage.New(m.options.Log, "kafka").Retry(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		err := m.checkGroup(ctx, admin)
		var missing []*topic
		for _, t := range m.tables {
			exists, found := t.topic.check(ctx, admin)
			if err = cmp.Or(err, found); !exists {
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
	parts.Go(func() error { return unlessStopped(ctx, m.beat(ctx)) })
	parts.Go(func() error { return unlessStopped(ctx, m.takePart(ctx)) })
}

// load returns once the tables are read, and known to be the group's.
func (m *member) load(ctx context.Context) error {
	kafka := outage.New(m.options.Log, "kafka")
	// All are read before any is written, so that nothing is added to another program's topics.
	for _, t := range m.tables {
		if err := kafka.Retry(ctx, func() error { return passing(t.sync(ctx)) }); err != nil {
			return err
		}
	}
	for _, t := range m.tables {
		if err := kafka.Retry(ctx, func() error { return t.mark(ctx) }); err != nil {
			return err
		}
	}
	return nil
}

// takePart joins, and joins again whenever a new plan is due.
func (m *member) takePart(ctx context.Context) error {
	select {
	case <-m.ready:
	case <-ctx.Done():
		return nil
	}
	kafka := outage.New(m.options.Log, "kafka")
	for {
		var claimed claim
		if err := kafka.Retry(ctx, func() (err error) {
			claimed, err = m.join(ctx)
			return err
		}); err != nil {
			return err
		}
		for due := false; !due; {
			select {
			case <-ctx.Done():
				return nil
			case <-m.rejoin:
				due = true
			case <-m.tasksChanged:
				p := m.currentPlan()
				due = m.hasHandedOver(p, claimed) || p.leader().ID == m.self.ID && !p.covers(taskCounts(m.Definitions()))
			}
		}
	}
}

// hasHandedOver reports whether the plan takes tasks from this worker, and they have all stopped.
func (m *member) hasHandedOver(p plan, claimed claim) (some bool) {
	held := m.options.Runner.Held()
	for name, owners := range p.Owners {
		for id, owner := range owners {
			if owner == nobody && (slices.Contains(claimed.Owned[name], id) || slices.Contains(claimed.Held[name], id)) {
				if some = true; slices.Contains(held[name], id) {
					return false
				}
			}
		}
	}
	return some
}

// beat keeps the session alive, also during a join, which may wait for a dead worker's whole session.
func (m *member) beat(ctx context.Context) error {
	ticker := time.NewTicker(m.HeartbeatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-m.refused:
			return err
		case <-ticker.C:
		}
		request := kmsg.NewPtrHeartbeatRequest()
		request.Group = m.ID
		if request.MemberID, request.Generation = m.session(); request.Generation == 0 {
			continue
		}
		sent := time.Now()
		asking, cancel := context.WithTimeout(ctx, m.SessionTimeout/2)
		answer, err := request.RequestWith(asking, m.client)
		if cancel(); err == nil {
			err = kerr.ErrorForCode(answer.ErrorCode)
		}
		if id, generation := m.session(); id != request.MemberID || generation != request.Generation {
			continue // A join has overtaken it.
		}
		switch {
		case err == nil:
			m.renew(sent)
		case errors.Is(err, kerr.RebalanceInProgress):
			m.renew(sent)
			m.rejoin.send()
		case errors.Is(err, kerr.IllegalGeneration):
			m.rejoin.send()
		case errors.Is(err, kerr.UnknownMemberID):
			m.expelled(request.MemberID)
		case kafkaconf.Refused(err):
			return fmt.Errorf("group.id: %w", err)
		}
	}
}

func (m *member) session() (id string, generation int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.id, m.generation
}

func (m *member) setSession(id string, generation int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.id, m.generation = id, generation
}

// renew counts from when a request was sent, so the lease never outlasts the session, however late the answer.
func (m *member) renew(sent time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if sent.After(m.renewed) {
		m.renewed = sent
	}
	m.lease.Reset(m.SessionTimeout - time.Since(m.renewed))
}

// owns looks at the clock itself, since a process that has been frozen may get here before the lease's timer fires.
func (m *member) owns(connector string, task int) bool {
	owner := m.currentPlan().owner(connector, task)
	m.mu.Lock()
	defer m.mu.Unlock()
	return owner.ID == m.self.ID && time.Since(m.renewed) < m.SessionTimeout
}

// expelled drops the plan before the id, so that no join under a new id claims to own the old plan's tasks.
func (m *member) expelled(id string) {
	m.cutOff(errors.New("the group has gone on without it"))
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.id == id {
		m.id, m.generation = "", 0
	}
}

func (m *member) cutOff(why error) {
	m.mu.Lock()
	m.out = fmt.Errorf("the worker is cut off from its group: %w", why)
	m.mu.Unlock()
	if len(m.currentPlan().Workers) > 0 {
		m.options.Log.Error("cut off from the group; stopping all tasks until it is back", "reason", why)
		m.follow(plan{})
	}
	m.rejoin.send()
}

func (m *member) whyOut() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.out
}

// follow returns once the runner has been told, so that the next claim holds this plan's tasks.
func (c *Cluster) follow(p plan) {
	c.mu.Lock()
	c.plan = p
	c.mu.Unlock()
	c.assign()
}

func (m *member) close() {
	m.lease.Stop()
	if id, _ := m.session(); id != "" {
		ctx, cancel := context.WithTimeout(context.Background(), leavePatience)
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
