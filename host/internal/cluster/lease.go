package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// sendHeartbeats keeps the session alive. It also runs during a join, which may have to wait for a dead worker's session to expire.
func (m *member) sendHeartbeats(ctx context.Context) error {
	ticks := time.Tick(m.HeartbeatInterval)
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-m.refused:
			return err
		case <-ticks:
		}
		request := kmsg.NewPtrHeartbeatRequest()
		request.Group = m.ID
		request.MemberID, request.Generation = m.session()
		if request.Generation == 0 {
			continue
		}
		sent := time.Now()
		requestCtx, cancel := context.WithTimeout(ctx, m.SessionTimeout/2)
		answer, err := request.RequestWith(requestCtx, m.client)
		cancel()
		if err == nil {
			err = kerr.ErrorForCode(answer.ErrorCode)
		}
		if id, generation := m.session(); id != request.MemberID || generation != request.Generation {
			continue // A join completed in the meantime, so the response is stale.
		}
		switch {
		case err == nil:
			m.renew(sent)
		case errors.Is(err, kerr.RebalanceInProgress):
			m.renew(sent)
			m.rejoin.Send()
		case errors.Is(err, kerr.IllegalGeneration):
			m.rejoin.Send()
		case errors.Is(err, kerr.UnknownMemberID):
			m.expelled(request.MemberID)
		case kafka.Refused(err):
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

// renew extends the lease from the time at which a request was sent, so a late response cannot make it outlast the session.
func (m *member) renew(sent time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if sent.After(m.renewed) {
		m.renewed = sent
	}
	m.lease.Reset(m.SessionTimeout - time.Since(m.renewed))
}

// owns checks the clock itself, because a process that was frozen may get here before the lease's timer fires.
func (m *member) owns(connector string, task int) bool {
	owner := m.currentPlan().owner(connector, task)
	m.mu.Lock()
	defer m.mu.Unlock()
	return owner.ID == m.self.ID && time.Since(m.renewed) < m.SessionTimeout
}

// expelled drops the plan before the member id, so that a join under a new id cannot claim the old plan's tasks.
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
	m.cutOffErr = fmt.Errorf("the worker is cut off from its group: %w", why)
	m.mu.Unlock()
	if len(m.currentPlan().Workers) > 0 {
		m.options.Log.Error("cut off from the group; stopping all tasks until it is back", "reason", why)
		m.follow(plan{})
	}
	m.rejoin.Send()
}

func (m *member) cutOffReason() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.cutOffErr
}
