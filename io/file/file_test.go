package file

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

func config(class connector.Class, allowed, path string) connector.Config {
	c := connector.Config{MaxRecordBytes: 100}
	c.Settings, _ = settings.Parse(class.Settings, map[string]string{"file": path, "topic": "t"})
	c.Worker, _ = settings.Parse(class.WorkerSettings, map[string]string{allowedPaths: allowed})
	return c
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func appendText(t *testing.T, path, text string) {
	t.Helper()
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	must(t, err)
	_, err = f.WriteString(text)
	must(t, errors.Join(err, f.Close()))
}

// A tail is a reader that can be restarted from its last offset.
type tail struct {
	t       *testing.T
	path    string
	reader  connector.Reader
	offsets map[string]string
	notices []string
}

func (l *tail) restart() {
	if l.reader != nil {
		must(l.t, l.reader.Close())
	}
	s, err := sourceClass.NewSource(config(sourceClass, filepath.Dir(l.path), l.path))
	must(l.t, err)
	notice := func(_, message string) { l.notices = append(l.notices, message) }
	l.reader, err = s.Open(connector.Task{Log: hclog.NewNullLogger(), Notice: notice}, l.offsets)
	must(l.t, err)
}

// expect reads until nothing more comes.
func (l *tail) expect(want ...string) {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(l.t.Context(), time.Minute)
	defer cancel()
	var got []string
	for {
		inputs, err := l.reader.Read(ctx)
		if ctx.Err() != nil {
			break
		}
		must(l.t, err)
		for _, in := range inputs {
			l.offsets[in.Partition] = in.Offset
			if in.Err != nil {
				in.Raw = []byte("too long: " + filepath.Base(in.Origin))
			}
			got = append(got, string(in.Raw))
		}
	}
	if strings.Join(got, "|") != strings.Join(want, "|") {
		l.t.Fatalf("got %q, want %q", got, want)
	}
}

func TestFollowingAFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "log")
		l := &tail{t: t, path: path, offsets: map[string]string{}}
		l.restart()
		if _, err := l.reader.Read(t.Context()); !errors.As(err, new(*connector.TemporaryError)) {
			t.Fatalf("a missing file gives %v", err)
		}

		appendText(t, path, "\uFEFFone\r\n\nhal")
		l.expect("one", "")
		appendText(t, path, "f\n"+strings.Repeat("x", 200_000)+"\nafter\nunfinis")
		l.expect("half", "too long: log:4", "after")
		l.restart()
		appendText(t, path, "hed\n")
		l.expect("unfinished")

		must(t, os.Rename(path, path+".1"))
		appendText(t, path+".1", "late\nlast")
		l.expect("late")
		appendText(t, path, "rotated\n")
		l.expect("last", "rotated")

		must(t, os.WriteFile(path, []byte("cut\n"), 0o600))
		l.expect("cut")
		must(t, os.WriteFile(path, []byte("replaced while it was down\n"), 0o600))
		l.restart()
		l.expect("replaced while it was down")
		must(t, l.reader.Close())
	})
}

func write(t *testing.T, allowed, path string, values ...abi.Value) error {
	s, err := sinkClass.NewSink(config(sinkClass, allowed, path))
	if err != nil {
		return err
	}
	var messages []connector.Message
	for _, v := range values {
		m, err := s.Prepare(&connector.Record{Record: abi.Record{Value: abi.Data{Value: v}}})
		must(t, err)
		messages = append(messages, m)
	}
	w, err := s.Open(connector.Task{})
	must(t, err)
	return errors.Join(w.Write(t.Context(), messages), w.Close())
}

func TestSinkWritesWholeLines(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	appendText(t, path, "torn")
	must(t, write(t, filepath.Dir(path), path, abi.String("text"), nil, abi.Bytes([]byte{0xFF}), abi.Map(abi.String("a"), abi.Bool(true))))
	if got, _ := os.ReadFile(path); string(got) != "torn\ntext\nnull\n\xff\n{a=true}\n" {
		t.Errorf("got %q", got)
	}
}

func TestFilesStayInsideTheAllowedFolders(t *testing.T) {
	root := t.TempDir()
	allowed, outside := filepath.Join(root, "data"), filepath.Join(root, "data-not")
	must(t, errors.Join(os.Mkdir(allowed, 0o700), os.Mkdir(outside, 0o700), os.Symlink(outside, filepath.Join(allowed, "link"))))
	for _, c := range []struct{ allowed, path string }{
		{"", allowed + "/a"}, {allowed, outside + "/a"}, {allowed, allowed + "/../data-not/a"}, {allowed, allowed + "/link/a"}, {allowed, allowed},
	} {
		err := write(t, c.allowed, c.path, abi.String("x"))
		if left, _ := os.ReadDir(outside); err == nil || errors.As(err, new(*connector.TemporaryError)) || len(left) > 0 {
			t.Errorf("%s with %q allowed: %v", c.path, c.allowed, err)
		}
	}
}

func TestAStalledReaderOfStandardOutputCannotHoldUpAStop(t *testing.T) {
	r, w, err := os.Pipe()
	must(t, err)
	defer r.Close()
	stdout := os.Stdout
	os.Stdout = w
	s, err := sinkClass.NewSink(config(sinkClass, "", ""))
	must(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() {
		result <- s.(connector.Writer).Write(ctx, []connector.Message{{Payload: make([]byte, 16<<20)}})
	}()
	_, err = r.Read(make([]byte, 1))
	os.Stdout = stdout
	must(t, err)
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
