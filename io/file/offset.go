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

// headSize is how many bytes at the start of a file are checksummed, to detect that another file has replaced it.
const headSize = 1024

// A position is an offset in one particular file.
type position struct {
	bytes, lines int64
	head         uint32 // the checksum of the bytes before the position, up to headSize of them
	inode        uint64 // of the file, or 0 if it is unknown
	modified     int64  // the file's modification time when it was read, in Unix nanoseconds, or 0 if it is unknown
	bytesOnly    bool   // a user has set the position, so lines and head are unknown
}

const (
	positionFormat = "byte=%d line=%d head=%08x"
	// identityFormat comes last, where a worker that does not know it ignores it.
	identityFormat  = " inode=%d modified=%d"
	bytesOnlyFormat = "byte=%d"
)

func (p position) String() string {
	return fmt.Sprintf(positionFormat+identityFormat, p.bytes, p.lines, p.head, p.inode, p.modified)
}

func (p *position) parse(text string) error {
	_, err := fmt.Sscanf(text, positionFormat, &p.bytes, &p.lines, &p.head)
	// Without the last fields, the file is known by its content.
	_, _ = fmt.Sscanf(text, positionFormat+identityFormat, &p.bytes, &p.lines, &p.head, &p.inode, &p.modified)
	p.bytesOnly = text == fmt.Sprintf(bytesOnlyFormat, p.bytes)
	valid := (err == nil || p.bytesOnly) && p.bytes >= 0
	if text != "" && !valid {
		return fmt.Errorf("the stored offset %q is not a file source's; reset the connector's offsets to start again", text)
	}
	return nil
}

// advance moves the position past bytes that have been read.
func (p *position) advance(read []byte) {
	if p.bytes < headSize {
		p.head = crc32.Update(p.head, crc32.IEEETable, read[:min(int64(len(read)), headSize-p.bytes)])
	}
	p.bytes += int64(len(read))
}

// startOfLine returns the full position of the start of the line that holds a bytes-only position. Kafka Connect's
// offsets count characters, so in a file that is not ASCII they can point into the middle of a line.
func (p position) startOfLine(ctx context.Context, f *os.File) (lineStart position, _ error) {
	in := bufio.NewReaderSize(io.NewSectionReader(f, 0, p.bytes), 64<<10)
	for at := (position{}); ctx.Err() == nil; {
		piece, err := in.ReadSlice('\n')
		at.advance(piece)
		switch {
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
	_ = at.parse(offset) // The task reports an offset that cannot be parsed.
	return map[string]any{"filename": partition}, map[string]any{"position": at.bytes}
}

func (*source) ReadOffset(partition, offset map[string]any) (string, string, error) {
	name, _ := partition["filename"].(string)
	if name == "" {
		return "", "", errors.New("a file source's partition needs the field filename, with the value of the setting file")
	}
	if offset == nil {
		return name, "", nil
	}
	bytes, err := strconv.ParseUint(fmt.Sprint(offset["position"]), 10, 63)
	if err != nil {
		return "", "", errors.New("a file source's offset must be null, or have the field position with a number of bytes from 0")
	}
	return name, fmt.Sprintf(bytesOnlyFormat, bytes), nil
}
