package file

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/atomicfile"
	"github.com/ferrule-connect/ferrule/internal/java"
)

var sinkClass = connector.Class{
	Names:          []string{"org.apache.kafka.connect.file.FileStreamSinkConnector", "FileStreamSinkConnector", "FileStreamSink"},
	Doc:            "Appends each record's value to a file, as one line.",
	WorkerSettings: workerSettings,
	Settings:       []abi.Setting{{Name: "file", Doc: "The file. Without it, lines go to standard output."}},
	NewSink: func(c connector.Config) (connector.Sink, error) {
		p, err := locate(c)
		return &sink{place: p, turn: make(chan struct{}, 1)}, err
	},
}

// A sink is every task's writer too. It opens the file for each batch, so that the file can be rotated.
type sink struct {
	place
	turn chan struct{} // holds a token while a batch is written
}

func (*sink) Plan() connector.SinkPlan {
	return connector.SinkPlan{Label: "file", InFlight: 1, Batch: 10_000, Values: true}
}

func (*sink) Prepare(r *connector.Record) (connector.Message, error) {
	line := make([]byte, 0, len(r.Value.Value)+1)
	if r.Value.Kind() == abi.KindBytes {
		line = append(line, r.Value.Bytes()...)
	} else {
		line = java.AppendText(line, r.Value.Value)
	}
	return connector.Message{Size: cap(line), Payload: append(line, '\n')}, nil
}

func (s *sink) Open(connector.Task) (connector.Writer, error) { return s, nil }

func (*sink) Close() error { return nil }

func (s *sink) Write(ctx context.Context, messages []connector.Message) error {
	var lines []byte
	for _, m := range messages {
		lines = append(lines, m.Payload.([]byte)...)
	}
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	// A write to a stalled pipe or mount cannot be cancelled, so it is left behind. It keeps the turn, so there is only ever one.
	done := make(chan error, 1)
	go func() {
		done <- s.write(lines)
		<-s.turn
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *sink) write(lines []byte) error {
	if s.path == "" {
		_, err := os.Stdout.Write(lines)
		return err
	}
	err := s.append(lines)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, fs.ErrNotExist) {
		return &connector.TemporaryError{Err: err}
	}
	return err
}

func (s *sink) append(lines []byte) error {
	f, info, err := s.open(os.O_RDWR | os.O_APPEND | os.O_CREATE)
	if err != nil {
		return err
	}
	// A crash or a full disk may have left half a line, which must not run into the next.
	last := []byte{'\n'}
	if info.Size() == 0 {
		err = atomicfile.SyncName(f.Name())
	} else if _, err = f.ReadAt(last, info.Size()-1); last[0] != '\n' {
		lines = append([]byte{'\n'}, lines...)
	}
	if err == nil {
		_, err = f.Write(lines)
	}
	return errors.Join(err, f.Sync(), f.Close())
}
