package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/camunda/zeebe/clients/go/v8/pkg/pb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/ferrule-connect/ferrule/internal/zeebewire"
)

const version = "8.4.0-standin"

type service struct {
	pb.UnimplementedGatewayServer
	options Options
	addr    *net.TCPAddr
	jobs    *jobStore

	mu      sync.Mutex // guards the rest, and orders the calls of Accepted
	buffer  *buffer
	lastKey int64
}

func (s *service) PublishMessage(ctx context.Context, req *pb.PublishMessageRequest) (*pb.PublishMessageResponse, error) {
	if err := s.authorize(ctx); err != nil {
		return nil, err
	}
	if size := proto.Size(req); size > s.options.MaxMessageSize {
		return nil, tooLarge(s.options.MaxMessageSize, size)
	}
	if err := s.checkTenant("PublishMessage", zeebewire.String(req, zeebewire.MessageTenant)); err != nil {
		return nil, err
	}
	m := Message{
		Name: req.Name, CorrelationKey: req.CorrelationKey, TimeToLive: req.TimeToLive, MessageID: req.MessageId,
		Variables: bytes.Trim([]byte(req.Variables), " \t\r\n"),
	}
	if len(m.Variables) == 0 || string(m.Variables) == "null" {
		m.Variables = json.RawMessage("{}")
	}
	if s.options.Intercept != nil {
		if err := s.options.Intercept(ctx, m); err != nil {
			return nil, err
		}
	}
	if m.Variables[0] != '{' || !json.Valid(m.Variables) {
		return nil, ErrInvalidVariables
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.buffer.admit(m, time.Now()) {
		return nil, duplicate(m.MessageID)
	}
	if jobs := s.options.Script.jobsFor(m); len(jobs) > 0 {
		if err := s.jobs.create(jobs...); err != nil {
			s.buffer.forget(m)
			return nil, status.Error(codes.ResourceExhausted, err.Error())
		}
	}
	if s.options.Accepted != nil {
		s.options.Accepted(m)
	}
	s.lastKey++
	return &pb.PublishMessageResponse{Key: s.lastKey}, nil
}

// Topology describes one healthy broker that leads one partition.
func (s *service) Topology(ctx context.Context, _ *pb.TopologyRequest) (*pb.TopologyResponse, error) {
	if err := s.authorize(ctx); err != nil {
		return nil, err
	}
	return &pb.TopologyResponse{
		ClusterSize: 1, PartitionsCount: 1, ReplicationFactor: 1, GatewayVersion: version,
		Brokers: []*pb.BrokerInfo{{
			Host: s.addr.IP.String(), Port: int32(s.addr.Port), Version: version,
			Partitions: []*pb.Partition{{PartitionId: 1, Role: pb.Partition_LEADER, Health: pb.Partition_HEALTHY}},
		}},
	}, nil
}

func (s *service) authorize(ctx context.Context) error {
	if s.options.Users != nil {
		return s.checkPassword(ctx)
	}
	if s.options.Authorize == nil {
		return nil
	}
	var token string
	for _, header := range metadata.ValueFromIncomingContext(ctx, "authorization") {
		if bearer, ok := strings.CutPrefix(header, "Bearer "); ok {
			token = bearer
		}
	}
	err := s.options.Authorize(token)
	if _, hasStatus := status.FromError(err); !hasStatus {
		return status.Error(codes.Unauthenticated, err.Error())
	}
	return err
}

func (s *service) checkPassword(ctx context.Context) error {
	request := http.Request{Header: http.Header{"Authorization": metadata.ValueFromIncomingContext(ctx, "authorization")}}
	user, given, isBasic := request.BasicAuth()
	if !isBasic {
		return status.Error(codes.Unauthenticated, "Expected authentication information to start with 'Basic '")
	}
	if password, exists := s.options.Users[user]; !exists || given != password {
		return status.Error(codes.Unauthenticated, "Invalid credentials")
	}
	return nil
}
