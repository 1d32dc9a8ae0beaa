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
	// pollInterval is how often the end of the file is looked at.
	pollInterval = 100 * time.Millisecond
	// batchBytes is the size at which a batch of lines is cut.
	batchBytes = 1 << 20
)

// A reader follows a file through truncation and rotation.
type reader struct {
	*source
	log hclog.Logger

	file    *os.File
	in      *bufio.Reader
	at      position // of the next byte of in
	line    []byte   // what has been read of the next line, up to just past maxLine
	rotated bool     // another file has the name, so this one is read to its end
}

func (r *reader) Close() error {
	if r.file == nil {
		return nil
	}
	return r.file.Close()
}

func (r *reader) Read(ctx context.Context) ([]connector.Input, error) {
	for {
		if err := r.follow(ctx); errors.Is(err, fs.ErrNotExist) {
			return nil, &connector.TemporaryError{Err: err}
		} else if err != nil {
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

// follow makes sure that r.in reads on from r.at, in the right file.
func (r *reader) follow(ctx context.Context) error {
	named, info, err := r.open(os.O_RDONLY)
	switch {
	case r.file != nil && err == nil:
		current, err := r.file.Stat()
		r.rotated = err == nil && !os.SameFile(current, info) && info.Size() > 0
		if err = errors.Join(err, named.Close()); err != nil {
			return err
		}
	case r.file != nil && errors.Is(err, fs.ErrNotExist): // It has been moved, and may still grow.
	case err != nil:
		return err
	default:
		r.file, r.in = named, nil
	}

	same, err := r.at.isIn(r.file)
	if err != nil {
		return err
	}
	if !same {
		r.log.Warn("the file was cut short or replaced, so it is read from its start", "file", r.path)
		r.at, r.line, r.in = position{}, nil, nil
	}
	if r.at.bare {
		if r.at, err = r.at.complete(ctx, r.file); err != nil {
			return err
		}
	}
	if r.in == nil {
		_, err = r.file.Seek(r.at.bytes, io.SeekStart)
		r.in = bufio.NewReaderSize(r.file, 64<<10)
	}
	return err
}

// lines reads whole lines. One that has no end yet waits for it.
func (r *reader) lines(ctx context.Context) (inputs []connector.Input, err error) {
	for start := r.at.bytes; len(inputs) < r.batch && (len(inputs) == 0 || r.at.bytes-start < batchBytes) && ctx.Err() == nil; {
		piece, err := r.in.ReadSlice('\n')
		r.at.advance(piece)
		r.line = append(r.line, piece[:min(len(piece), r.maxLine+len("\uFEFF\r\n")-len(r.line))]...)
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
			r.file, r.at, r.rotated = nil, position{}, false
			return inputs, err
		default:
			return inputs, nil
		}
	}
	return inputs, nil
}

func (r *reader) endLine() connector.Input {
	line := bytes.TrimSuffix(bytes.TrimSuffix(r.line, []byte("\n")), []byte("\r"))
	if r.at.lines++; r.at.lines == 1 {
		line = bytes.TrimPrefix(line, []byte("\uFEFF"))
	}
	r.line = nil
	in := connector.Input{Raw: line, Origin: fmt.Sprintf("%s:%d", r.path, r.at.lines), Partition: r.path, Offset: r.at.String()}
	if len(line) > r.maxLine {
		in.Raw, in.Err = nil, fmt.Errorf("the line is longer than %d bytes (record.max.bytes)", r.maxLine)
	}
	return in
}
