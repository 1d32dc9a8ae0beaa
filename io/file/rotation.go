package file

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// archiveQuietTime is how long an archive must be unchanged before it counts as complete.
const archiveQuietTime = 2 * time.Second

var (
	compression = regexp.MustCompile(`\.(gz|bz2|xz|zst|lz4|zip)$`)
	// stamp matches the number or date that a rotation adds to a name.
	stamp  = regexp.MustCompile(`^[._-]\d[\dT._:-]*$`)
	date   = regexp.MustCompile(`\d{4}-?\d\d-?\d\d`)
	digits = regexp.MustCompile(`\d+`)
	// count matches the end of a name such as app.log.2, where a higher number means an older file.
	count = regexp.MustCompile(`\.\d{1,4}$`)
)

func uncompressedName(name string) string { return compression.ReplaceAllString(name, "") }

// isReadable reports whether a file is plain, or compressed with gzip.
func isReadable(name string) bool {
	return name == uncompressedName(name) || filepath.Ext(name) == ".gz"
}

// isFreshArchive reports whether a file is an archive that may still be incomplete.
func isFreshArchive(info os.FileInfo) bool {
	return filepath.Ext(info.Name()) == ".gz" && time.Since(info.ModTime()).Abs() < archiveQuietTime
}

// shape is the same for all names that one scheme of rotation makes.
func shape(name string) string { return digits.ReplaceAllString(uncompressedName(name), "0") }

// hasStampAtEnd reports whether name is like app.log.1 or app.log-20260302.gz, when the file is app.log.
func (loc location) hasStampAtEnd(name string) bool {
	added, ok := strings.CutPrefix(uncompressedName(name), filepath.Base(loc.rel))
	return ok && stamp.MatchString(added)
}

// isRotatedName also accepts names like app-2026-03-02.log.
func (loc location) isRotatedName(name string) bool {
	base := filepath.Base(loc.rel)
	extension := filepath.Ext(base)
	rest, hasStart := strings.CutPrefix(uncompressedName(name), strings.TrimSuffix(base, extension))
	added, hasEnd := strings.CutSuffix(rest, extension)
	return hasStart && hasEnd && stamp.MatchString(added) || loc.hasStampAtEnd(name)
}

// isSurelyRotated leaves out names like app-2.log, which may be another program's log.
func (loc location) isSurelyRotated(name string) bool {
	hasAddedDate := date.MatchString(name) && !date.MatchString(filepath.Base(loc.rel))
	return loc.hasStampAtEnd(name) || loc.isRotatedName(name) && hasAddedDate
}

// list returns the regular files beside the configured one whose names are wanted, oldest first.
func (loc location) list(wanted func(name string) bool) ([]os.FileInfo, error) {
	root, err := os.OpenRoot(loc.root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	entries, err := fs.ReadDir(root.FS(), filepath.ToSlash(filepath.Dir(loc.rel)))
	if err != nil {
		return nil, err
	}
	names := map[string]bool{}
	var files []os.FileInfo
	for _, entry := range entries {
		name := entry.Name()
		names[name] = true
		// An archive is incomplete for as long as its original exists. The entries are sorted, so the original comes first.
		beingCompressed := name != uncompressedName(name) && names[uncompressedName(name)]
		if !entry.Type().IsRegular() || !wanted(name) || beingCompressed {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		files = append(files, info)
	}
	slices.SortFunc(files, olderFirst)
	return files, nil
}

// olderFirst goes by the names when the times are equal, as they can be on a file system that keeps whole seconds.
func olderFirst(a, b os.FileInfo) int {
	nameA, nameB := uncompressedName(a.Name()), uncompressedName(b.Name())
	byName := cmp.Or(cmp.Compare(len(nameA), len(nameB)), cmp.Compare(nameA, nameB))
	if count.MatchString(nameA) && count.MatchString(nameB) {
		byName = -byName
	}
	return cmp.Or(a.ModTime().Compare(b.ModTime()), byName)
}

// findRenamed returns the file in which p was taken, under any name, or nil.
func (loc location) findRenamed(p position) (*segment, error) {
	if p.inode == 0 {
		return nil, nil
	}
	files, err := loc.list(func(string) bool { return true })
	if errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(info os.FileInfo) bool { return inodeOf(info) != p.inode })
	return loc.newestThatHolds(files, p)
}

// findCopy returns a rotated file with the content of the one in which p was taken, or nil.
func (loc location) findCopy(p position) (*segment, error) {
	if p.bytesOnly {
		return nil, nil
	}
	files, err := loc.list(loc.isRotatedName)
	if errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return loc.newestThatHolds(files, p)
}

func (loc location) newestThatHolds(files []os.FileInfo, p position) (*segment, error) {
	for _, info := range slices.Backward(files) {
		s, err := loc.openRotated(info)
		if errors.Is(err, fs.ErrPermission) {
			continue
		}
		if err != nil {
			return nil, err
		}
		holds, err := s.holds(p)
		if holds {
			return s, nil
		}
		s.close()
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// rotatedAfter returns the files that were rotated after current, oldest first. p is a position in current.
func (loc location) rotatedAfter(current *segment, p position) ([]os.FileInfo, error) {
	files, err := loc.list(loc.isRotatedName)
	if err != nil {
		return nil, err
	}
	now, err := current.file.Stat()
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(files, func(info os.FileInfo) bool { return os.SameFile(info, current.info) })
	if at < 0 {
		at = loc.indexOfCopy(files, now, p)
	}
	if at >= 0 {
		own := shape(files[at].Name())
		return slices.DeleteFunc(files[at+1:], func(info os.FileInfo) bool { return shape(info.Name()) != own }), nil
	}
	// Nothing shows how this file's rotations are named.
	return slices.DeleteFunc(files, func(info os.FileInfo) bool {
		return !loc.isSurelyRotated(info.Name()) || !info.ModTime().After(now.ModTime())
	}), nil
}

// findSuccessor returns the oldest readable file that was rotated after the one in which p was taken, or nil.
// It is for when that file is gone.
func (loc location) findSuccessor(p position) (*segment, error) {
	if p.modified == 0 {
		return nil, nil
	}
	files, err := loc.list(loc.isSurelyRotated)
	if errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, info := range files {
		if info.ModTime().UnixNano() <= p.modified || info.Size() == 0 || !isReadable(info.Name()) {
			continue
		}
		s, err := loc.openRotated(info)
		if err != nil {
			return nil, err
		}
		// A copy of the old file ends before p if lines were written and read between the copy and the truncation.
		isCopy, err := s.startsLike(p)
		if err == nil && !isCopy {
			return s, nil
		}
		s.close()
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// indexOfCopy returns the index of a copy of the original, in which p was taken, or -1.
func (loc location) indexOfCopy(files []os.FileInfo, original os.FileInfo, p position) int {
	for i, info := range slices.Backward(files) {
		mayBePlainCopy := info.Size() <= original.Size() && !info.ModTime().Before(original.ModTime())
		if p.bytes == 0 || filepath.Ext(info.Name()) != ".gz" && !mayBePlainCopy {
			continue
		}
		s, err := loc.openRotated(info)
		if err != nil {
			continue
		}
		alike, _ := s.startsLike(p) // A file that cannot be read is reported when its turn comes.
		s.close()
		if alike {
			return i
		}
	}
	return -1
}
