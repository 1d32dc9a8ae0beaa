package zeebe

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
)

func TestEveryProblemOfASourceIsReported(t *testing.T) {
	for _, c := range []struct {
		given props
		want  []string
	}{
		{props{jobTypes: " , ", topicHeader: "", username: "demo"}, []string{password, jobTypes, topicHeader}},
		{props{headerVariables: ":h, v:"}, []string{headerVariables, headerVariables}},
		{props{headerVariables: "a, b:c", jobVariables: "a, c"}, []string{headerVariables}},
	} {
		_, err := zeebeSource.NewSource(configOf(t, zeebeSource, c.given))
		var got []string
		for _, e := range abi.SettingErrors(err) {
			got = append(got, e.Setting)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%v: got\n%v\nwant problems with %v", c.given, err, c.want)
		}
	}
}

func TestEachJobTypeGoesToOneTask(t *testing.T) {
	s := mustConfigureSource(t, props{jobTypes: "c, a, b, a"})
	if got := s.Plan().MaxTasks; got != 3 {
		t.Errorf("got at most %d tasks, want 3", got)
	}
	for count, want := range map[int]string{1: "[[a b c]]", 2: "[[a c] [b]]", 3: "[[a] [b] [c]]"} {
		var shares [][]string
		for id := range count {
			shares = append(shares, s.typesOf(connector.Task{ID: id, Count: count}))
		}
		if got := fmt.Sprint(shares); got != want {
			t.Errorf("%d tasks get %s, want %s", count, got, want)
		}
	}
}
