package file

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"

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
	log    hclog.Logger

	file    *os.File
	in      *bufio.Reader
	at      position // the position of the next byte of in
	line    []byte   // the part of the next line that has been read, cut off just past maxLine
	rotated bool     // the path now names another file, which is opened when this one has been read
}

func (r *reader) Close() error {
	if r.file == nil {
		return nil
	}
	return r.file.Close()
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
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// follow opens the file if necessary, detects rotation and truncation, and positions r.in at r.at.
func (r *reader) follow(ctx context.Context) error {
	named, info, err := r.source.location.open(os.O_RDONLY)
	switch {
	case r.file != nil && err == nil:
		current, err := r.file.Stat()
		r.rotated = err == nil && !os.SameFile(current, info) && info.Size() > 0
		if err := errors.Join(err, named.Close()); err != nil {
			return err
		}
	case r.file != nil && errors.Is(err, fs.ErrNotExist): // The file has been moved, and may still grow.
	case err != nil:
		return err
	default:
		r.file = named
		r.in = nil
	}

	same, err := r.at.isIn(r.file)
	if err != nil {
		return err
	}
	if !same {
		r.log.Warn("the file was truncated or replaced, so it is read from its start", "file", r.source.location.path)
		r.at = position{}
		r.line = nil
		r.in = nil
	}
	if r.at.bytesOnly {
		r.at, err = r.at.startOfLine(ctx, r.file)
		if err != nil {
			return err
		}
	}
	if r.in == nil {
		_, err = r.file.Seek(r.at.bytes, io.SeekStart)
		r.in = bufio.NewReaderSize(r.file, 64<<10)
	}
	return err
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
			return nil, err
		case r.rotated:
			if len(r.line) > 0 {
				inputs = append(inputs, r.endLine())
			}
			err = r.Close()
			r.file = nil
			r.at = position{}
			r.rotated = false
			return inputs, err
		default:
			return inputs, nil
		}
	}
	return inputs, nil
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
