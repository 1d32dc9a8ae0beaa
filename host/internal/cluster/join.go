package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferrule-connect/ferrule/host/internal/outage"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// Kafka requires all members of a group to have the same protocol type, so Java workers can never join Ferrule's group.
const (
	protocolType = "ferrule"
	protocolName = "tasks"
)

// stayInGroup joins the group, and joins again whenever a new plan is needed.
func (m *member) stayInGroup(ctx context.Context) error {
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
func (m *member) hasHandedOver(p plan, claimed claim) (revoked bool) {
	held := m.options.Runner.Held()
	for name, owners := range p.Owners {
		for id, owner := range owners {
			if owner == nobody && (slices.Contains(claimed.Owned[name], id) || slices.Contains(claimed.Held[name], id)) {
				if slices.Contains(held[name], id) {
					return false
				}
				revoked = true
			}
		}
	}
	return revoked
}

// join takes part in a rebalance, adopts the resulting plan, and returns the claim that this worker sent.
func (m *member) join(ctx context.Context) (claim, error) {
	for {
		id, _ := m.session()
		own := claim{Worker: m.self, Owned: m.currentPlan().tasksOf(m.self), Held: m.options.Runner.Held()}
		switch err := m.rebalance(ctx, id, own); {
		case errors.Is(err, kerr.MemberIDRequired), errors.Is(err, kerr.RebalanceInProgress), errors.Is(err, kerr.IllegalGeneration):
		case errors.Is(err, kerr.UnknownMemberID):
			m.expelled(id)
		case errors.Is(err, kerr.InconsistentGroupProtocol):
			return own, m.foreignGroup()
		case errors.Is(err, kerr.InvalidSessionTimeout):
			return own, errors.New("session.timeout.ms: it is outside the brokers' group.min.session.timeout.ms and group.max.session.timeout.ms")
		case errors.Is(err, errUnreadable), errors.Is(err, kerr.InvalidGroupID), errors.Is(err, kerr.GroupMaxSizeReached):
			return own, fmt.Errorf("group.id: %w", err)
		default:
			return own, kafka.Classify(err)
		}
	}
}

var errUnreadable = errors.New("another worker's message cannot be read")

func (m *member) rebalance(ctx context.Context, id string, own claim) error {
	// With a shorter timeout, a rebalance could reassign a silent worker's tasks before that worker's lease has expired.
	timeout := max(m.RebalanceTimeout, m.SessionTimeout+m.HeartbeatInterval)
	ctx, cancel := context.WithTimeout(ctx, timeout+requestTimeout)
	defer cancel()
	join := kmsg.NewPtrJoinGroupRequest()
	join.Group, join.MemberID = m.ID, id
	join.ProtocolType = protocolType
	join.SessionTimeoutMillis = int32(m.SessionTimeout.Milliseconds())
	join.RebalanceTimeoutMillis = int32(timeout.Milliseconds())
	join.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: protocolName, Metadata: encode(own)}}
	joined, err := join.RequestWith(ctx, m.client)
	if err == nil {
		err = kerr.ErrorForCode(joined.ErrorCode)
	}
	if errors.Is(err, kerr.MemberIDRequired) {
		m.setSession(joined.MemberID, 0)
	}
	if err != nil {
		return err
	}
	m.setSession(joined.MemberID, joined.Generation)
	select {
	case <-m.rejoin: // This rebalance satisfies any pending request to rejoin.
	default:
	}

	sync := kmsg.NewPtrSyncGroupRequest()
	sync.Group, sync.MemberID, sync.Generation = m.ID, joined.MemberID, joined.Generation
	sync.ProtocolType, sync.Protocol = new(protocolType), new(protocolName)
	if joined.LeaderID == joined.MemberID {
		sync.GroupAssignment, err = m.lead(joined)
		if err != nil {
			return err
		}
	}
	sent := time.Now()
	synced, err := sync.RequestWith(ctx, m.client)
	if err == nil {
		err = kerr.ErrorForCode(synced.ErrorCode)
	}
	if err != nil {
		return err
	}
	p, err := decode[plan](synced.MemberAssignment)
	if err != nil {
		return fmt.Errorf("%w: %w", errUnreadable, err)
	}
	if time.Since(sent) >= m.SessionTimeout {
		return kerr.RebalanceInProgress // The process was frozen, or the leader slow, and the plan may be out of date.
	}
	m.options.Log.Info("joined the group", "generation", joined.Generation, "workers", len(p.Workers), "leader", p.leader().Name)
	m.follow(p)
	m.renew(sent) // Renew last: a lease that expired before the plan was adopted would stop no task.
	return nil
}

// lead computes the plan and sends all of it to every member, so that each can report where any task runs.
// If the leader has not read a definition yet, it starts another rebalance when it does.
func (m *member) lead(joined *kmsg.JoinGroupResponse) (assignments []kmsg.SyncGroupRequestGroupAssignment, _ error) {
	var claims []claim
	for _, other := range joined.Members {
		c, err := decode[claim](other.ProtocolMetadata)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errUnreadable, err)
		}
		if other.MemberID == joined.MemberID {
			claims = slices.Insert(claims, 0, c)
		} else {
			claims = append(claims, c)
		}
	}
	p := encode(balance(claims, taskCounts(m.Definitions())))
	for _, other := range joined.Members {
		assignments = append(assignments, kmsg.SyncGroupRequestGroupAssignment{MemberID: other.MemberID, MemberAssignment: p})
	}
	return assignments, nil
}
