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
		loc, err := locate(c)
		return &sink{location: loc, writing: make(chan struct{}, 1)}, err
	},
}

// A sink is also the writer of all its tasks. It opens the file for each batch, so that the file can be rotated.
type sink struct {
	location location
	writing  chan struct{} // a semaphore that is held while a batch is written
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
	case s.writing <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	// A write to a stalled pipe or mount cannot be cancelled, so its goroutine is abandoned. That goroutine still holds
	// the semaphore, so there is never more than one.
	done := make(chan error, 1)
	go func() {
		done <- s.write(lines)
		<-s.writing
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *sink) write(lines []byte) error {
	if s.location.path == "" {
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
	f, info, err := s.location.open(os.O_RDWR | os.O_APPEND | os.O_CREATE)
	if err != nil {
		return err
	}
	if info.Size() == 0 {
		err = atomicfile.SyncName(f.Name())
	} else {
		// A crash or a full disk may have left an incomplete line. The next line must not be joined to it.
		var last [1]byte
		_, err = f.ReadAt(last[:], info.Size()-1)
		if last[0] != '\n' {
			lines = append([]byte{'\n'}, lines...)
		}
	}
	if err == nil {
		_, err = f.Write(lines)
	}
	return errors.Join(err, f.Sync(), f.Close())
}
