package file

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A folder is where a test rotates app.log. Each file that it writes is a minute newer than the one before.
type folder struct {
	t        *testing.T
	dir      string
	modified time.Time
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *folder) append(name, text string) {
	appendText(f.t, f.path(name), text)
	f.modified = f.modified.Add(time.Minute)
	must(f.t, os.Chtimes(f.path(name), f.modified, f.modified))
}

func (f *folder) rename(to string) { must(f.t, os.Rename(f.path("app.log"), f.path(to))) }

func (f *folder) read(name string) []byte {
	content, err := os.ReadFile(f.path(name))
	must(f.t, err)
	return content
}

func (f *folder) copyAndTruncate(to string) {
	f.append(to, string(f.read("app.log")))
	must(f.t, os.Truncate(f.path("app.log"), 0))
}

func (f *folder) gzip(name string) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(f.read(name))
	must(f.t, errors.Join(err, w.Close()))
	f.append(name+".gz", packed.String())
	must(f.t, os.Remove(f.path(name)))
}

func TestRotationLosesNoLine(t *testing.T) {
	// Before each rotation the task has read "head", and the file has the unread line "old" too.
	for _, row := range []struct {
		name   string
		rotate func(*folder)
		want   string
		notice string
	}{
		{"renamed", func(f *folder) {
			f.rename("previous")
			f.append("app.log", "new\n")
		}, "old new", ""},
		{"renamed with no new file yet", func(f *folder) { f.rename("app.log.1") }, "old", ""},
		{"the new file starts alike", func(f *folder) {
			f.rename("app.log.1")
			f.append("app.log", "head\nnew\n")
		}, "old head new", ""},
		{"three times", func(f *folder) {
			f.rename("app.log.3")
			f.append("app.log.2", "second\n")
			f.append("app.log.1", "third\n")
			f.append("app.log", "new\n")
		}, "old second third new", ""},
		{"by date beside other logs", func(f *folder) {
			f.rename("app-2026-03-01.log")
			f.append("app-2026-03-02.log", "second\n")
			f.append("app-2.log", "foreign\n")
			f.append("app-errors.log", "foreign\n")
			f.append("app.log", "new\n")
		}, "old second new", ""},
		{"copied and truncated twice", func(f *folder) {
			f.copyAndTruncate("app.log.2")
			f.append("app.log", "second\n")
			f.copyAndTruncate("app.log.1")
			f.append("app.log", "new\n")
		}, "old second new", ""},
		{"moved by a copy", func(f *folder) {
			f.rename("app.log.tmp")
			f.append("app.log.1", string(f.read("app.log.tmp")))
			must(f.t, os.Remove(f.path("app.log.tmp")))
			f.append("app.log", "new\n")
		}, "old new", ""},
		{"compressed", func(f *folder) {
			f.rename("app.log.2")
			f.gzip("app.log.2")
			f.append("app.log.1", "second\n")
			f.gzip("app.log.1")
			f.append("app.log", "new\n")
		}, "old second new", ""},
		{"being compressed", func(f *folder) {
			f.rename("app.log.1")
			f.append("app.log.1.gz", "\x1f")
			f.append("app.log", "new\n")
		}, "old new", ""},
		{"compressed in another way", func(f *folder) {
			f.rename("app.log.2")
			f.append("app.log.1.zst", "packed")
			f.append("app.log", "new\n")
		}, "old new", "app.log.1.zst"},
		{"truncated with no copy", func(f *folder) {
			must(f.t, os.Truncate(f.path("app.log"), 0))
			f.append("app.log", "new\n")
		}, "new", "after byte 5 are lost"},
	} {
		for _, restart := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/restart=%v", row.name, restart), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					f := &folder{t: t, dir: t.TempDir(), modified: time.Now()}
					f.append("app.log.9", "ancient\n")
					f.append("app.log", "head\n")
					l := &tail{t: t, path: f.path("app.log"), offsets: map[string]string{}}
					l.restart()
					l.expect("head")
					f.append("app.log", "old\n")
					row.rotate(f)
					if restart {
						l.restart()
					}
					l.expect(strings.Fields(row.want)...)
					l.restart()
					l.expect()
					must(t, l.reader.Close())
					if got := strings.Join(l.notices, "\n"); !strings.Contains(got, row.notice) || row.notice == "" && got != "" {
						t.Errorf("got the notices %q, want %q", got, row.notice)
					}
				})
			})
		}
	}
}

func TestLaterRotationsAreReadWhenTheOldFileIsGone(t *testing.T) {
	for _, names := range [][3]string{{"app.log.9", "app.log.2", "app.log.1"}, {"app-2026-03-01.log", "app-2026-03-03.log", "app-2026-03-04.log"}} {
		for _, restart := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/restart=%v", names[1], restart), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					f := &folder{t: t, dir: t.TempDir(), modified: time.Now()}
					f.append(names[0], "ancient\n")
					f.append("app.log", "head\n")
					l := &tail{t: t, path: f.path("app.log"), offsets: map[string]string{}}
					l.restart()
					l.expect("head")
					must(t, os.Remove(f.path("app.log")))
					f.append(names[1], "second\n")
					f.gzip(names[1])
					f.append(names[2], "third\n")
					f.append("app-2.log", "foreign\n")
					f.append("app.log", "new\n")
					if restart {
						l.restart()
					}
					l.expect("second", "third", "new")
					must(t, l.reader.Close())
					if noticed := strings.Contains(strings.Join(l.notices, "\n"), "after byte 5 are lost"); noticed != restart {
						t.Errorf("got the notices %q", l.notices)
					}
				})
			})
		}
	}
}

func TestACopyThatEndsBeforeTheOffsetIsNotReadAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &folder{t: t, dir: t.TempDir(), modified: time.Now()}
		copied := strings.Repeat("copied\n", headSize)
		f.append("app.log", copied+"late\n")
		l := &tail{t: t, path: f.path("app.log"), offsets: map[string]string{}}
		l.restart()
		l.expect(strings.Fields(copied + "late")...)
		f.append("app.log.1", copied)
		must(t, os.Truncate(f.path("app.log"), 0))
		f.append("app.log", "new\n")
		l.expect("new")
		must(t, l.reader.Close())
	})
}

func TestARotationJustAfterTheEndOfTheOldFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &folder{t: t, dir: t.TempDir(), modified: time.Now()}
		f.append("app.log", "head\n")
		l := &tail{t: t, path: f.path("app.log"), offsets: map[string]string{}}
		l.restart()
		l.expect("head")
		f.append("app.log", "old\n")
		f.copyAndTruncate("app.log.2")
		f.append("app.log", "second\n")
		if inputs, err := l.reader.Read(t.Context()); err != nil || len(inputs) != 1 {
			t.Fatalf("got %v, %v", inputs, err)
		}
		f.copyAndTruncate("app.log.1")
		f.append("app.log", "new\n")
		l.expect("second", "new")
		must(t, l.reader.Close())
	})
}

// Logback gives the old file a temporary name, and compresses it from there.
func TestAnArchiveThatIsBeingWrittenIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &folder{t: t, dir: t.TempDir(), modified: time.Now().Add(-3 * time.Minute)}
		f.append("app.log", "head\n")
		l := &tail{t: t, path: f.path("app.log"), offsets: map[string]string{}}
		l.restart()
		f.append("app.log", "old\n")
		l.expect("head", "old")

		const archive = "app.log.2026-03-02.0"
		f.rename("app.log123456.tmp")
		f.modified = time.Now().Add(-time.Minute)
		f.append(archive+".gz", "\x1f\x8b")
		f.append("app.log", "new\n")
		time.AfterFunc(3*pollInterval/2, func() {
			must(t, os.Truncate(f.path(archive+".gz"), 0))
			must(t, os.Rename(f.path("app.log123456.tmp"), f.path(archive)))
			f.gzip(archive)
		})
		l.expect("new")
		must(t, l.reader.Close())
	})
}

func TestOffsetsWithAndWithoutAnInode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &folder{t: t, dir: t.TempDir(), modified: time.Now()}
		f.append("app.log.1", "one\ntwo\n")
		f.append("app.log", "three\n")
		l := &tail{t: t, path: f.path("app.log"), offsets: map[string]string{f.path("app.log"): "byte=4 line=1 head=f817a89f"}}
		l.restart()
		l.expect("two", "three")
		must(t, l.reader.Close())

		// This is how a worker that knows nothing of inodes reads an offset.
		var size, lines, head int64
		if _, err := fmt.Sscanf(l.offsets[l.path], "byte=%d line=%d head=%08x", &size, &lines, &head); err != nil || size != 6 || lines != 1 {
			t.Errorf("%q gives byte %d, line %d, %v", l.offsets[l.path], size, lines, err)
		}
	})
}

func TestADamagedArchiveIsNotSkippedUnasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &folder{t: t, dir: t.TempDir(), modified: time.Now()}
		f.append("app.log", "head\n")
		l := &tail{t: t, path: f.path("app.log"), offsets: map[string]string{}}
		l.restart()
		l.expect("head")
		f.rename("app.log.2")
		f.append("app.log.1.gz", "this is not gzip")
		f.append("app.log", "new\n")
		if _, err := l.reader.Read(t.Context()); err == nil || !strings.Contains(err.Error(), "app.log.1.gz cannot be decompressed") {
			t.Fatalf("got %v", err)
		}
		must(t, os.Remove(f.path("app.log.1.gz")))
		l.restart()
		l.expect("new")
		must(t, l.reader.Close())
	})
}
