package memory

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
)

func TestTheLargestGuestGivesWay(t *testing.T) {
	for _, c := range []struct {
		name    string
		held    []int64 // by each guest, of 100 bytes for all
		asks    int64   // the first guest asks for this much more
		evicted []int
	}{
		{"there is room", []int64{10, 60}, 30, nil},
		{"another is the largest", []int64{10, 30, 55}, 10, []int{2}},
		{"the caller is the largest", []int64{50, 45}, 10, []int{0}},
		{"the caller would be the largest", []int64{0, 40, 40}, 41, []int{0}},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				budget := NewBudget(200)
				accounts := make([]*Account, len(c.held))
				var evicted []int
				for i, bytes := range c.held {
					accounts[i] = budget.OpenAccount(func() {
						evicted = append(evicted, i)
						go accounts[i].Give(bytes)
					})
					if err := accounts[i].Take(t.Context(), bytes); err != nil {
						t.Fatal(err)
					}
				}
				err := accounts[0].Take(t.Context(), c.asks)
				if !slices.Equal(evicted, c.evicted) || errors.Is(err, ErrExhausted) != slices.Contains(c.evicted, 0) {
					t.Errorf("%v were evicted, and the caller got %v", evicted, err)
				}
				if used := budget.GuestBytes(); used > 100 {
					t.Errorf("the guests have %d bytes", used)
				}
			})
		})
	}
}

func TestTasksDivideAQuarterOfTheBudget(t *testing.T) {
	budget := NewBudget(1 << 30)
	var removes []func()
	for range 16 {
		removes = append(removes, budget.AddTask())
	}
	if got := budget.Share(); got != (Share{ReadAhead: 8 << 20, Results: 4 << 20, Pending: 4 << 20}) {
		t.Errorf("each of 16 tasks gets %+v", got)
	}
	for _, remove := range removes[1:] {
		remove()
	}
	if got := budget.Share(); got.ReadAhead+got.Results+got.Pending != 256<<20 {
		t.Errorf("the last task gets %+v", got)
	}
}
