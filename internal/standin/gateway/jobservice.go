package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/camunda/zeebe/clients/go/v8/pkg/pb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
	"github.com/ferrule-connect/ferrule/internal/zeebewire"
)

const (
	// defaultLongPoll is how long Zeebe holds an activation that names no time.
	defaultLongPoll = 10 * time.Second
	// processName is the process, and the element in it, that every job is said to come from.
	processName = "stand-in"
	// maxVariableDepth is how deeply the variables may nest when some of them are picked.
	maxVariableDepth = 1000
)

func millis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

// ActivateJobs answers as soon as there is a job, or when the request's time is over. A negative time does not wait.
func (s *service) ActivateJobs(req *pb.ActivateJobsRequest, stream pb.Gateway_ActivateJobsServer) error {
	ctx := stream.Context()
	if err := s.admit(ctx, Activate, 0); err != nil {
		return err
	}
	if err := s.checkTenant("ActivateJobs", zeebewire.String(req, zeebewire.ActivationTenant)); err != nil {
		return err
	}
	if req.Type == "" || req.Timeout < 1 || req.MaxJobsToActivate < 1 {
		return rejection(Activate, codes.InvalidArgument, "INVALID_ARGUMENT", "Expected a type, a timeout and a number of jobs")
	}

	over := time.After(cmp.Or(millis(req.RequestTimeout), defaultLongPoll))
	for ctx.Err() == nil {
		found := s.jobs.activate(req.Type, int(req.MaxJobsToActivate), s.options.MaxMessageSize, millis(req.Timeout))
		if len(found.jobs) > 0 {
			return s.sendJobs(stream, req, found.jobs)
		}
		var due <-chan time.Time
		if !found.nextDue.IsZero() {
			due = time.After(time.Until(found.nextDue))
		}
		select {
		case <-found.changed:
		case <-due:
		case <-ctx.Done():
		case <-over:
			return nil
		}
	}
	return ctx.Err()
}

// sendJobs gives the jobs back if the client has gone, as Zeebe does.
func (s *service) sendJobs(stream pb.Gateway_ActivateJobsServer, req *pb.ActivateJobsRequest, jobs []JobStatus) error {
	response := new(pb.ActivateJobsResponse)
	for _, j := range jobs {
		headers, _ := json.Marshal(j.CustomHeaders) // Strings cannot fail.
		activated := &pb.ActivatedJob{
			Key: j.Key, Type: j.Type, CustomHeaders: string(headers), Variables: pickVariables(j.Variables, req.FetchVariable),
			BpmnProcessId: processName, ProcessDefinitionKey: firstKey, ProcessDefinitionVersion: 1, ProcessInstanceKey: j.Key - 2,
			ElementId: processName, ElementInstanceKey: j.Key - 1,
			Worker: req.Worker, Retries: j.Retries, Deadline: j.Until.UnixMilli(),
		}
		activated.ProtoReflect().SetUnknown(zeebewire.EncodeString(zeebewire.JobTenant, s.tenant()))
		response.Jobs = append(response.Jobs, activated)
	}
	err := stream.Send(response)
	if err != nil {
		for _, j := range jobs {
			_ = s.jobs.fail(j.Key, j.Retries, 0, "Failed to send activated jobs to client") // Someone may have completed it.
		}
	}
	return err
}

// pickVariables returns the variables that have one of the names, or all of them if there are no names.
func pickVariables(variables json.RawMessage, names []string) string {
	var all abi.Builder
	reader := jsonvalue.Reader{MaxDepth: maxVariableDepth, KeepScale: true}
	if len(names) == 0 || reader.Read(&all, variables) != nil {
		return string(variables)
	}
	var picked []abi.Value
	for name, value := range abi.Value(all).Entries() {
		if slices.Contains(names, name.Text()) {
			picked = append(picked, name, value)
		}
	}
	return string(jsonvalue.Append(nil, abi.Map(picked...)))
}

func (s *service) CompleteJob(ctx context.Context, req *pb.CompleteJobRequest) (*pb.CompleteJobResponse, error) {
	if err := s.admit(ctx, Complete, req.JobKey); err != nil {
		return nil, err
	}
	return &pb.CompleteJobResponse{}, s.jobs.complete(req.JobKey)
}

func (s *service) FailJob(ctx context.Context, req *pb.FailJobRequest) (*pb.FailJobResponse, error) {
	if err := s.admit(ctx, Fail, req.JobKey); err != nil {
		return nil, err
	}
	return &pb.FailJobResponse{}, s.jobs.fail(req.JobKey, req.Retries, millis(req.RetryBackOff), req.ErrorMessage)
}

// newerMethod handles the methods that the generated code does not have.
func (s *service) newerMethod(_ any, stream grpc.ServerStream) error {
	if method, _ := grpc.MethodFromServerStream(stream); method != zeebewire.UpdateJobTimeout {
		return status.Errorf(codes.Unimplemented, "Method not found: %s", method)
	}
	request := new(emptypb.Empty)
	if err := stream.RecvMsg(request); err != nil {
		return err
	}
	key, timeout := zeebewire.ReadTimeoutUpdate(request)
	if err := s.admit(stream.Context(), UpdateTimeout, key); err != nil {
		return err
	}
	if err := s.jobs.updateTimeout(key, millis(timeout)); err != nil {
		return err
	}
	return stream.SendMsg(new(emptypb.Empty))
}

// admit checks a command's login, and lets the interceptor see it.
func (s *service) admit(ctx context.Context, command Command, key int64) error {
	if err := s.authorize(ctx); err != nil {
		return err
	}
	if s.options.InterceptJob == nil {
		return nil
	}
	return s.options.InterceptJob(ctx, command, key)
}
