// Demo starts `ferrule dev`, feeds it orders, and previews, pushes and rolls back a plugin while they flow.
// Run it from the root of the checkout, with the binary to use: go run ./examples/demo bin/ferrule
package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	timeout = 5 * time.Minute
	pace    = 300 * time.Millisecond
	shown   = 4 // orders after each command
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: demo PATH-OF-FERRULE")
		os.Exit(2)
	}
	if err := demo(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func demo(ferrule string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	dir, err := os.MkdirTemp("", "ferrule-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	plugin, next := filepath.Join(dir, "plugins", "shipping.wasm"), filepath.Join(dir, "shipping-v2.wasm")

	if err := os.Mkdir(filepath.Dir(plugin), 0o777); err != nil {
		return err
	}

	fmt.Println("== Building two versions of a transform: examples/shipping-v1 and examples/shipping-v2")
	if err := errors.Join(build(ctx, "./examples/shipping-v1", plugin), build(ctx, "./examples/shipping-v2", next)); err != nil {
		return err
	}

	fmt.Println("\n== Starting ferrule dev with version 1 in its plugin folder; the lines of JSON are what Zeebe gets")
	addrs, err := freeAddrs(2)
	if err != nil {
		return err
	}
	kafka, rest := addrs[0], addrs[1]
	producer, err := kgo.NewClient(kgo.SeedBrokers(kafka), kgo.DefaultProduceTopic("orders"), kgo.AllowAutoTopicCreation(), kgo.MetadataMinAge(pace))
	if err != nil {
		return err
	}
	defer producer.Close()
	dev := exec.CommandContext(ctx, ferrule, "dev", "examples/demo/connector.properties", "--plugin-path", filepath.Dir(plugin),
		"--kafka-listen", kafka, "--zeebe-listen", "127.0.0.1:0", "--rest-listen", rest)
	dev.Stderr = os.Stderr
	stdout, err := dev.StdoutPipe()
	if err != nil {
		return err
	}
	if err := dev.Start(); err != nil {
		return err
	}
	s := &show{ferrule: ferrule, url: "http://" + rest, producer: producer, messages: bufio.NewScanner(stdout)}
	err = s.play(ctx, next)
	if err := errors.Join(err, dev.Process.Signal(os.Interrupt), dev.Wait()); err != nil {
		return err
	}
	fmt.Printf("\n== Done: %d orders sent and %d delivered, in order, with no restart\n", s.sent, s.sent)
	return nil
}

// A show sends orders to a running worker, and runs commands against it.
type show struct {
	ferrule, url string
	producer     *kgo.Client
	messages     *bufio.Scanner
	sent         int
}

// A step is one `ferrule plugin` command.
type step struct {
	title string
	args  []string
	// wantOutput is a regular expression. before and after are the versions that must handle the orders.
	wantOutput    string
	before, after int
}

func (s *show) play(ctx context.Context, next string) error {
	if err := s.sendSeveral(ctx, 1); err != nil {
		return err
	}
	for _, step := range []step{
		{
			title: "Previewing version 2 on the latest orders, which changes nothing", args: []string{"preview", next, "orders"},
			wantOutput: `(?s)same +0\n.*zeebe.variables.shipping +changed`, before: 1, after: 1,
		},
		{title: "Pushing version 2", args: []string{"push", next}, wantOutput: `orders: swapped`, before: 1, after: 2},
		{title: "Rolling it back", args: []string{"rollback", "orders"}, wantOutput: `"shipping": shipping 1.0.0`, before: 2, after: 1},
	} {
		if err := s.runWhileSending(ctx, step); err != nil {
			return err
		}
		if err := s.sendSeveral(ctx, step.after); err != nil {
			return err
		}
	}
	history := step{title: "What served when", args: []string{"history", "orders"}, wantOutput: `shipping 2.0.0 .* rolled back`, before: 1, after: 1}
	return s.runWhileSending(ctx, history)
}

// runWhileSending keeps the orders flowing until a command has ended, and then shows and checks its output.
func (s *show) runWhileSending(ctx context.Context, step step) error {
	fmt.Printf("\n== %s\n", step.title)
	command := exec.CommandContext(ctx, s.ferrule, slices.Concat([]string{"plugin"}, step.args, []string{"--url", s.url})...)
	var output bytes.Buffer
	command.Stdout, command.Stderr = &output, &output
	ended := make(chan error, 1)
	go func() { ended <- command.Run() }()
	var err error
	for len(ended) == 0 && err == nil {
		err = s.send(ctx, step.before, step.after)
	}
	err = errors.Join(err, <-ended)
	fmt.Printf("\n$ ferrule plugin %s\n%s\n", strings.Join(step.args, " "), &output)
	if err == nil && !regexp.MustCompile(step.wantOutput).Match(output.Bytes()) {
		return fmt.Errorf("the output of %s does not match %s", step.args[0], step.wantOutput)
	}
	return err
}

func (s *show) sendSeveral(ctx context.Context, version int) error {
	for range shown {
		if err := s.send(ctx, version); err != nil {
			return err
		}
	}
	return nil
}

// send sends one order, shows its message, and checks that one of the given versions has handled it.
func (s *show) send(ctx context.Context, versions ...int) error {
	s.sent++
	id := fmt.Sprintf("A-%d", s.sent)
	order := fmt.Sprintf(`{"event":"order-placed","orderId":%q,"amount":%d,"card":"4111111111111111"}`, id, 20+s.sent*70%180)
	if err := s.producer.ProduceSync(ctx, kgo.KeyStringRecord(id, order)).FirstErr(); err != nil {
		return err
	}
	if !s.messages.Scan() || !strings.Contains(s.messages.Text(), `"`+id+`"`) {
		return fmt.Errorf("order %s was not the next to arrive", id)
	}
	message := s.messages.Text()
	fmt.Println(message)
	if !slices.Contains(versions, versionOf(message)) {
		return fmt.Errorf("order %s was handled by version %d, and not by one of %v", id, versionOf(message), versions)
	}
	time.Sleep(pace)
	return nil
}

// versionOf returns the version of the transform that has made a message, or 0 if none has.
func versionOf(message string) int {
	switch {
	case strings.Contains(message, `"shipping":"standard"`):
		return 1
	case strings.Contains(message, `"shipping":"economy"`) || strings.Contains(message, `"shipping":"express"`):
		return 2
	default:
		return 0
	}
}

func build(ctx context.Context, pkg, out string) error {
	command := exec.CommandContext(ctx, "go", "build", "-buildmode=c-shared", "-trimpath", "-o", out, pkg)
	command.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	command.Stderr = os.Stderr
	return command.Run()
}

// freeAddrs returns different addresses on which nothing listens.
func freeAddrs(count int) (addrs []string, _ error) {
	for range count {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer l.Close()
		addrs = append(addrs, l.Addr().String())
	}
	return addrs, nil
}
