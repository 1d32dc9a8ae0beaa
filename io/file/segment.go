package file

import (
	"compress/gzip"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"path/filepath"
)

// A segment is an open file: the one that the config names, or one that a rotation has made of it.
type segment struct {
	file    *os.File
	info    os.FileInfo // as it was opened
	gzipped bool
}

// openSegment opens the configured file.
func (loc location) openSegment() (*segment, error) {
	f, info, err := loc.open(os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	return &segment{file: f, info: info}, nil
}

// openRotated opens a file in the same folder. It reports a file that has been renamed since it was listed as missing.
func (loc location) openRotated(listed os.FileInfo) (*segment, error) {
	loc.path = filepath.Join(filepath.Dir(loc.path), listed.Name())
	loc.rel = filepath.Join(filepath.Dir(loc.rel), listed.Name())
	s, err := loc.openSegment()
	if err != nil {
		return nil, err
	}
	if !os.SameFile(s.info, listed) {
		s.close()
		return nil, fmt.Errorf("%s is being rotated: %w", loc.path, os.ErrNotExist)
	}
	s.gzipped = filepath.Ext(listed.Name()) == ".gz"
	return s, nil
}

// close does nothing for a nil segment.
func (s *segment) close() {
	if s != nil {
		_ = s.file.Close() // It was only read.
	}
}

func (s *segment) is(other *segment) bool { return other != nil && os.SameFile(s.info, other.info) }

// from returns the content from an offset on. For a compressed file that is shorter, the error is io.EOF.
func (s *segment) from(offset int64) (io.Reader, error) {
	if !s.gzipped {
		return io.NewSectionReader(s.file, offset, math.MaxInt64-offset), nil
	}
	content, err := gzip.NewReader(io.NewSectionReader(s.file, 0, math.MaxInt64))
	if err != nil {
		return nil, err
	}
	_, err = io.CopyN(io.Discard, content, offset)
	return content, err
}

// startsLike reports whether the segment starts as the file did in which p was taken.
func (s *segment) startsLike(p position) (bool, error) {
	content, err := s.from(0)
	head := crc32.NewIEEE()
	if err == nil {
		_, err = io.Copy(head, io.LimitReader(content, min(p.bytes, headSize)))
	}
	if err != nil && s.gzipped {
		return false, nil // A damaged archive of another time must not stop the search.
	}
	return head.Sum32() == p.head, err
}

// holds reports whether p can be a position in this segment.
func (s *segment) holds(p position) (bool, error) {
	if !p.bytesOnly {
		alike, err := s.startsLike(p)
		if err != nil || !alike {
			return false, err
		}
	}
	if s.gzipped {
		_, err := s.from(p.bytes)
		return err == nil, nil
	}
	info, err := s.file.Stat()
	return err == nil && info.Size() >= p.bytes, err
}
