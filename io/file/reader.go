package file

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/ferrule-connect/ferrule/host/connector"
)

const (
	// pollInterval is how often the reader checks for new lines at the end of the file.
	pollInterval = 100 * time.Millisecond
	// batchBytes is the size at which a batch of lines is cut.
	batchBytes = 1 << 20
)

// A reader follows a file through truncation and rotation.
type reader struct {
	source *source
	task   connector.Task
	warned string // the last warning

	current *segment
	next    *segment // read when current has ended; nil while current may still grow
	in      *bufio.Reader
	at      position // the position of the next byte of in
	line    []byte   // the part of the next line that has been read, cut off just past maxLine
}

func (r *reader) Close() error {
	r.current.close()
	r.next.close()
	return nil
}

func (r *reader) Read(ctx context.Context) ([]connector.Input, error) {
	for {
		err := r.follow(ctx)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, &connector.TemporaryError{Err: err}
		}
		if err != nil {
			return nil, err
		}
		if inputs, err := r.lines(ctx); len(inputs) > 0 || err != nil {
			return inputs, err
		}
		if r.next != nil && ctx.Err() == nil {
			r.moveOn()
			continue
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// moveOn leaves a file that has ended. The next must be read at once, because its truncation cannot be detected until then.
func (r *reader) moveOn() {
	r.current.close()
	r.use(r.next)
	r.next = nil
	r.at = position{}
}

// lines reads a batch of complete lines. A line without a line break is kept until the rest of it is written.
func (r *reader) lines(ctx context.Context) (inputs []connector.Input, err error) {
	start := r.at.bytes
	for len(inputs) < r.source.batch && ctx.Err() == nil {
		if len(inputs) > 0 && r.at.bytes-start >= batchBytes {
			break
		}
		piece, err := r.in.ReadSlice('\n')
		r.at.advance(piece)
		room := r.source.maxLine + len("\uFEFF\r\n") - len(r.line)
		r.line = append(r.line, piece[:min(len(piece), room)]...)
		switch {
		case err == nil:
			inputs = append(inputs, r.endLine())
		case errors.Is(err, bufio.ErrBufferFull):
		case !errors.Is(err, io.EOF):
			return nil, r.readError(err)
		case r.next != nil && len(r.line) > 0:
			return append(inputs, r.endLine()), nil
		default:
			return inputs, nil
		}
	}
	return inputs, nil
}

func (r *reader) readError(err error) error {
	if !r.current.gzipped {
		return err
	}
	return fmt.Errorf("the rotated file %s cannot be decompressed: %w; to go on without its lines, move it out of the folder and restart the task", r.current.file.Name(), err)
}

func (r *reader) endLine() connector.Input {
	line := bytes.TrimSuffix(bytes.TrimSuffix(r.line, []byte("\n")), []byte("\r"))
	r.at.lines++
	if r.at.lines == 1 {
		line = bytes.TrimPrefix(line, []byte("\uFEFF"))
	}
	r.line = nil
	path := r.source.location.path
	in := connector.Input{Raw: line, Origin: fmt.Sprintf("%s:%d", path, r.at.lines), Partition: path, Offset: r.at.String()}
	if len(line) > r.source.maxLine {
		in.Raw = nil
		in.Err = fmt.Errorf("the line is longer than %d bytes (record.max.bytes)", r.source.maxLine)
	}
	return in
}
