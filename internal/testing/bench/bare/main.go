// Bare moves records with nothing between the libraries, to show how fast a worker could be at most.
// It parses nothing, keeps no order among Zeebe's messages, and commits nothing.
//
//	bare kafka BROKER TOPIC TARGET
//	bare zeebe BROKER TOPIC GATEWAY
//	bare search BROKER TOPIC URL
package main

import (
	"bytes"
	"context"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/camunda/zeebe/clients/go/v8/pkg/pb"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// inFlight is the Zeebe sink's default.
const inFlight = 64

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: bare kafka|zeebe|search BROKER TOPIC TARGET")
	}
	ctx := context.Background()
	target := os.Args[4]
	client, err := kgo.NewClient(kgo.SeedBrokers(os.Args[2]), kgo.ConsumeTopics(os.Args[3]), kgo.FetchMaxWait(500*time.Millisecond),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(5*time.Millisecond))
	check(err)

	send := func(r *kgo.Record) {
		r.Topic = target
		client.Produce(ctx, r, func(_ *kgo.Record, err error) { check(err) })
	}
	switch os.Args[1] {
	case "zeebe":
		send = publisher(ctx, target)
	case "search":
		send = indexer(target)
	}
	for {
		fetches := client.PollFetches(ctx)
		check(fetches.Err())
		fetches.EachRecord(send)
	}
}

// publisher takes a message's name from the first member of a record's value, and sends all of that as the variables.
func publisher(ctx context.Context, address string) func(*kgo.Record) {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(err)
	gateway := pb.NewGatewayClient(conn)
	records := make(chan *kgo.Record, inFlight)
	for range inFlight {
		go func() { // It lasts as long as the process.
			for r := range records {
				_, rest, _ := bytes.Cut(r.Value, []byte(`:"`))
				name, _, _ := bytes.Cut(rest, []byte(`"`))
				_, err := gateway.PublishMessage(ctx, &pb.PublishMessageRequest{
					Name: string(name), CorrelationKey: string(r.Key), TimeToLive: time.Hour.Milliseconds(), Variables: string(r.Value),
					MessageId: r.Topic + ":" + strconv.Itoa(int(r.Partition)) + ":" + strconv.FormatInt(r.Offset, 10),
				})
				check(err)
			}
		}()
	}
	return func(r *kgo.Record) { records <- r }
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
