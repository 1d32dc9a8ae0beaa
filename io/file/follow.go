package file

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
)

// follow chooses the file to read and the one that comes after it, and positions r.in at r.at.
func (r *reader) follow(ctx context.Context) error {
	named, missing := r.source.location.openSegment()
	if missing != nil && !errors.Is(missing, fs.ErrNotExist) {
		return missing
	}
	defer func() {
		if named != r.current && named != r.next {
			named.close()
		}
	}()

	if err := r.leaveIfTruncated(); err != nil {
		return err
	}
	if r.current == nil {
		found, err := r.find(named)
		if err != nil {
			return err
		}
		if found == nil && named == nil {
			return missing
		}
		if found == nil {
			found, err = r.skipLostFile(named)
			if err != nil {
				return err
			}
		}
		r.use(found)
	}
	if err := r.chooseNext(named); err != nil {
		return err
	}
	return r.seek(ctx)
}

// leaveIfTruncated closes the current file if it no longer has what was read from it.
func (r *reader) leaveIfTruncated() error {
	if r.current == nil || r.current.gzipped {
		return nil
	}
	holds, err := r.current.holds(r.at)
	if err == nil && !holds {
		r.current.close()
		r.current = nil
	}
	return err
}

// find returns the file in which r.at is a position, or nil. named is nil while the configured file does not exist.
func (r *reader) find(named *segment) (*segment, error) {
	loc := r.source.location
	if r.at.bytes == 0 {
		return named, nil
	}
	// A new file can start as the old one did, for example with a header, so the inode is tried before the content.
	if named == nil || inodeOf(named.info) != r.at.inode {
		renamed, err := loc.findRenamed(r.at)
		if renamed != nil || err != nil {
			return renamed, err
		}
	}
	if named != nil {
		holds, err := named.holds(r.at)
		if holds || err != nil {
			return named, err
		}
	}
	return loc.findCopy(r.at)
}

// skipLostFile gives up the file in which r.at was taken, and returns the one that came after it.
func (r *reader) skipLostFile(named *segment) (*segment, error) {
	loc := r.source.location
	successor, err := loc.findSuccessor(r.at)
	if err != nil {
		return nil, err
	}
	next := cmp.Or(successor, named)
	r.warn(fmt.Sprintf("%s was truncated or replaced, and no complete copy of it can be read in its folder; "+
		"any lines that it had after byte %d are lost, and reading goes on at the start of %s", loc.path, r.at.bytes, next.info.Name()))
	r.at = position{}
	r.line = nil
	return next, nil
}

func (r *reader) use(s *segment) {
	r.current = s
	r.in = nil
}

// chooseNext sets r.next. An empty file does not count, because the writer may not have moved on to it yet.
// named was opened before the folder is listed, so a rotation in between cannot hide a file.
func (r *reader) chooseNext(named *segment) error {
	loc := r.source.location
	r.next.close()
	r.next = nil
	if r.current.is(named) {
		return nil
	}
	later, err := loc.rotatedAfter(r.current, r.at)
	if errors.Is(err, fs.ErrPermission) {
		r.warn(fmt.Sprintf("the folder of %s cannot be listed, so lines are lost if it was rotated more than once; let the worker list the folder", loc.path))
	} else if err != nil {
		return err
	}
	for _, info := range later {
		switch name := info.Name(); {
		case !isReadable(name):
			r.warn(fmt.Sprintf("the lines of %s, which is a rotation of %s, are skipped; have rotated files compressed with gzip", name, loc.path))
		case isFreshArchive(info):
			return nil // It may yet turn out to be the current file's own.
		case info.Size() > 0:
			r.next, err = loc.openRotated(info)
			return err
		}
	}
	if named != nil && named.info.Size() > 0 {
		r.next = named
	}
	return nil
}

func (r *reader) seek(ctx context.Context) error {
	if r.at.bytesOnly {
		at, err := r.at.startOfLine(ctx, r.current.file)
		if err != nil {
			return err
		}
		r.at = at
	}
	info, err := r.current.file.Stat()
	if err != nil {
		return err
	}
	r.at.inode = inodeOf(info)
	r.at.modified = info.ModTime().UnixNano()
	if r.in != nil {
		return nil
	}
	content, err := r.current.from(r.at.bytes)
	if err != nil {
		return r.readError(err)
	}
	r.in = bufio.NewReaderSize(content, 64<<10)
	return nil
}

// warn reports lines that may be lost, in the log and in the task's status. It does not repeat itself.
func (r *reader) warn(message string) {
	if message == r.warned {
		return
	}
	r.warned = message
	r.task.Log.Warn("lines may be lost", "reason", message)
	if r.task.Notice != nil {
		r.task.Notice("file source", message)
	}
}
