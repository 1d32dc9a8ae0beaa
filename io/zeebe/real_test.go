//go:build real

package zeebe

import (
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/camunda/zeebe/clients/go/v8/pkg/pb"
	"google.golang.org/protobuf/proto"

	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// awkwardVariables leave out the few doubles that Java prints with needless digits before version 19.
var awkwardVariables = []string{
	`{}`,
	`{"price":1.50,"whole":100.0,"small":0.0001,"large":12345678.9,"zero":0.00,"minus":-0.00,"int":-0}`,
	`{"a":1e5,"b":1E-7,"c":1.5e1,"d":2.5E+300,"e":1e400,"f":-1e400,"g":1e-400,"h":4.9E-324,"i":1.7976931348623157E308}`,
	`{"int":2147483648,"long":9223372036854775807,"least":-9223372036854775808,"over":9223372036854775808,"huge":-123456789012345678901234567890}`,
	`{"pi":3.14159265358979323846264338327950288,"tenth":0.1000000000000000055511151231257827,"odd":9007199254740993,"oddFloat":9007199254740993.0}`,
	`{"escapes":"\"\\\/\b\f\n\r\t\u0000\u001f\u007f","html":"<a href='x'>&</a>","notAnEscape":"\\uD83D\\uDE00 \\\uD83D\uDE00"}`,
	`{"text":"é ü 日本語 😀 \u00e9 \ud83d\ude00 \u2028\u2029\ufeff\uffff","ключ😀":"значение","":""}`,
	"{\"separators\":\"\u2028\u2029\u0085\u007f\"}",
	`{"a":{"b":{"c":[[],{},[{"d":[1,2.50,"3",null,true,false]}]]}},"null":null}`,
	`{"z":1,"a":2,"m":3,"z":4,"inner":{"k":1,"j":2,"k":3}}`,
	"{ \"spaced\" : [ 1 ,\n\t2 ] }",
	`{"variables":"x","variablesAsMap":{"key":1}}`,
	`{"deep":` + strings.Repeat("[", 500) + strings.Repeat("]", 500) + `}`,
	`{"long":"` + strings.Repeat(`é😀\n`, 20_000) + `"}`,
}

func TestRealJavaClientWritesTheSameJSON(t *testing.T) {
	var jobs []*pb.ActivatedJob
	for _, variables := range awkwardVariables {
		jobs = append(jobs, activatedJob(toOrders, variables))
	}
	manyHeaders := `{"😀 \"q\"":"\u0001\\ é 😀","empty":"",`
	for i := range 200 {
		manyHeaders += fmt.Sprintf(`"h%d":"%d.50",`, i*37%200, i)
	}
	jobs = append(jobs, activatedJob(manyHeaders+toOrders[1:], `{}`))
	// A gateway before 8.3 names no tenant.
	jobs = append(jobs, &pb.ActivatedJob{Key: -1, Type: "a\"\n😀", BpmnProcessId: "<é>\u2028", Worker: "\\", CustomHeaders: toOrders, Variables: `{}`})

	var lines []string
	for _, j := range jobs {
		encoded, err := proto.Marshal(j)
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, base64.StdEncoding.EncodeToString(encoded))
	}
	answers := runJava(t, strings.Join(lines, "\n"), "ToJson.java")
	if len(answers) != len(jobs) {
		t.Fatalf("Java answers %d of %d jobs", len(answers), len(jobs))
	}
	s := mustConfigureSource(t)
	for i, j := range jobs {
		in := s.input(jobOf(j))
		if in.Err != nil {
			t.Errorf("job %d: %v", i, in.Err)
		} else if got := in.Record.Value.Text(); got != answers[i] {
			t.Errorf("job %d:\nFerrule %.1500s\nJava    %.1500s", i, got, answers[i])
		}
	}
}

// The source and the stand-in share their code for tenants and for UpdateJobTimeout, so only another client can show that it is right.
func TestRealJavaClientWorksOnTheStandInsJobs(t *testing.T) {
	c := newCluster(t, gateway.Options{Tenant: "shop"})
	c.create("kafka", 3, `{"a":1.50,"b":2}`)
	got := runJava(t, "", "Work.java", c.Addr())
	if want := `shop {"a":1.50}`; len(got) != 3 || got[0] != want {
		t.Errorf("Java got %q, want three jobs like %s", got, want)
	}
	c.SkipTime(longLock)
	left := c.Jobs()
	if len(left) != 2 || left[0].Retries != 0 || left[0].ErrorMessage != "on purpose" || left[1].State != gateway.Activated {
		t.Errorf("got %+v, want one job that is failed, and one that is locked for a day", left)
	}
}

// runJava returns the lines that a program prints.
func runJava(t *testing.T, input, program string, args ...string) []string {
	t.Helper()
	java := peer.Java(t, "zeebe-client", program, args...)
	java.Stdin = strings.NewReader(input)
	java.Stderr = os.Stderr
	out, err := java.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
}
