package lookup

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
)

func TestACacheKeepsToItsSizeAndKeepsWhatIsUsed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	now := clock()
	c := cache{maxBytes: 20_000}
	c.put([]byte("hot"), notFound, now+time.Minute)
	for range 5000 {
		c.put(fmt.Append(nil, random.IntN(300)), answerWith(abi.Bytes(make([]byte, random.IntN(1000)))), now+time.Minute)
		if _, isCached := c.get([]byte("hot"), now); !isCached {
			t.Fatal("a key that is used all the time has been dropped")
		}
		if size := c.young.bytes + c.old.bytes; size > c.maxBytes {
			t.Fatalf("it holds %d bytes", size)
		}
	}
	if _, isCached := c.get([]byte("hot"), now+time.Minute); isCached {
		t.Error("an answer outlasts its time")
	}
}
