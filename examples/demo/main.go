// Demo starts `ferrule dev`, feeds it orders, and replaces a plugin while they flow.
// Run it from the root of the checkout, with the binary to use: go run ./examples/demo bin/ferrule
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	timeout = 5 * time.Minute
	pace    = 300 * time.Millisecond
	shown   = 4 // orders for each version of the plugin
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
	plugin, next := filepath.Join(dir, "shipping.wasm"), filepath.Join(dir, "next")

	fmt.Println("== Building two versions of a transform: examples/shipping-v1 and examples/shipping-v2")
	if err := errors.Join(build(ctx, "./examples/shipping-v1", plugin), build(ctx, "./examples/shipping-v2", next)); err != nil {
		return err
	}

	fmt.Println("\n== Starting ferrule dev with version 1 in its plugin folder; the lines of JSON are what Zeebe gets")
	kafka, err := freeAddr()
	if err != nil {
		return err
	}
	dev := exec.CommandContext(ctx, ferrule, "dev", "examples/demo/connector.properties", "--plugin-path", dir,
		"--kafka-listen", kafka, "--zeebe-listen", "127.0.0.1:0", "--rest-listen", "127.0.0.1:0")
	dev.Stderr = os.Stderr
	stdout, err := dev.StdoutPipe()
	if err != nil {
		return err
	}
	if err := dev.Start(); err != nil {
		return err
	}
	sent, err := flow(ctx, kafka, bufio.NewScanner(stdout), func() error { return os.Rename(next, plugin) })
	if err := errors.Join(err, dev.Process.Signal(os.Interrupt), dev.Wait()); err != nil {
		return err
	}
	fmt.Printf("\n== Done: %d orders sent and %d delivered, in order, with no restart\n", sent, sent)
	return nil
}

// flow sends orders and shows each one's message, until the new version has handled enough of them.
func flow(ctx context.Context, kafka string, messages *bufio.Scanner, swap func() error) (sent int, err error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(kafka), kgo.DefaultProduceTopic("orders"), kgo.AllowAutoTopicCreation(),
		kgo.MetadataMinAge(pace))
	if err != nil {
		return 0, err
	}
	defer client.Close()

	for changed := 0; changed < shown; {
		sent++
		id := fmt.Sprintf("A-%d", sent)
		order := fmt.Sprintf(`{"event":"order-placed","orderId":%q,"amount":%d,"card":"4111111111111111"}`, id, 20+sent*70%180)
		if err := client.ProduceSync(ctx, kgo.KeyStringRecord(id, order)).FirstErr(); err != nil {
			return sent, err
		}
		if !messages.Scan() || !strings.Contains(messages.Text(), `"`+id+`"`) {
			return sent, fmt.Errorf("order %s was not the next to arrive", id)
		}
		fmt.Println(messages.Text())
		if !strings.Contains(messages.Text(), `"shipping":"standard"`) {
			changed++
		}
		if sent == shown {
			fmt.Println("\n== Moving version 2 over the file; orders keep flowing while it compiles")
			if err := swap(); err != nil {
				return sent, err
			}
		}
		time.Sleep(pace)
	}
	return sent, nil
}

func build(ctx context.Context, pkg, out string) error {
	command := exec.CommandContext(ctx, "go", "build", "-buildmode=c-shared", "-trimpath", "-o", out, pkg)
	command.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	command.Stderr = os.Stderr
	return command.Run()
}

func freeAddr() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return l.Addr().String(), l.Close()
}
