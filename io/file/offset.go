package file

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"strconv"
)

// headSize is how much of a file's start tells it from the one that takes its name later.
const headSize = 1024

// A position is a place in one particular file.
type position struct {
	bytes, lines int64
	head         uint32 // the checksum of what is before it, up to headSize bytes
	bare         bool   // a user has given it, so only bytes is known
}

const (
	positionFormat = "byte=%d line=%d head=%08x"
	bareFormat     = "byte=%d"
)

func (p position) String() string { return fmt.Sprintf(positionFormat, p.bytes, p.lines, p.head) }

func (p *position) parse(text string) error {
	_, err := fmt.Sscanf(text, positionFormat, &p.bytes, &p.lines, &p.head)
	if p.bare = text == fmt.Sprintf(bareFormat, p.bytes); text != "" && (err != nil && !p.bare || p.bytes < 0) {
		return fmt.Errorf("the stored offset %q is not a file source's; reset the connector's offsets to start again", text)
	}
	return nil
}

func (p *position) advance(over []byte) {
	if p.bytes < headSize {
		p.head = crc32.Update(p.head, crc32.IEEETable, over[:min(int64(len(over)), headSize-p.bytes)])
	}
	p.bytes += int64(len(over))
}

// isIn reports whether f is still the file in which p was taken.
func (p position) isIn(f *os.File) (bool, error) {
	info, err := f.Stat()
	if err != nil || info.Size() < p.bytes || p.bare {
		return err == nil && info.Size() >= p.bytes, err
	}
	head := crc32.NewIEEE()
	_, err = io.Copy(head, io.NewSectionReader(f, 0, min(p.bytes, headSize)))
	return head.Sum32() == p.head, err
}

// complete returns the start of the line that a bare position is in. Connect's count
// characters, so in a file that is not ASCII they fall short, and anywhere in a line.
func (p position) complete(ctx context.Context, f *os.File) (lineStart position, _ error) {
	in := bufio.NewReaderSize(io.NewSectionReader(f, 0, p.bytes), 64<<10)
	for at := (position{}); ctx.Err() == nil; {
		piece, err := in.ReadSlice('\n')
		switch at.advance(piece); {
		case err == nil:
			at.lines++
			lineStart = at
		case errors.Is(err, io.EOF):
			return lineStart, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return p, err
		}
	}
	return p, ctx.Err()
}

func (*source) ShowOffset(partition, offset string) (_, _ map[string]any) {
	var at position
	_ = at.parse(offset) // The task says what is wrong with one that is not a file source's.
	return map[string]any{"filename": partition}, map[string]any{"position": at.bytes}
}

func (*source) ReadOffset(partition, offset map[string]any) (string, string, error) {
	name, _ := partition["filename"].(string)
	if name == "" {
		return "", "", errors.New("a file source's partition needs filename, which is the setting file")
	}
	if offset == nil {
		return name, "", nil
	}
	bytes, err := strconv.ParseUint(fmt.Sprint(offset["position"]), 10, 63)
	if err != nil {
		return "", "", errors.New("a file source's offset is null, or has position, a number of bytes from 0")
	}
	return name, fmt.Sprintf(bareFormat, bytes), nil
}
