package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"connectrpc.com/connect"
	pprof "github.com/grafana/pyroscope/api/gen/proto/go/google/v1"
	push "github.com/grafana/pyroscope/api/gen/proto/go/push/v1"
	"github.com/grafana/pyroscope/api/gen/proto/go/push/v1/pushv1connect"
)

// Pyroscope publishes the handler and the types. Its server's checks are not in that module, so `fault` has them.
func pyroscope(address string, out *os.File) error {
	routes := http.NewServeMux()
	routes.Handle(pushv1connect.NewPusherServiceHandler(pusher{out}))
	server := http.Server{Addr: address, Handler: routes}
	stop, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	go func() {
		if err := server.ListenAndServe(); err != http.ErrServerClosed {
			log.Fatal(err)
		}
	}()
	<-stop.Done()
	return server.Shutdown(context.Background())
}

type pusher struct{ out io.Writer }

func (p pusher) Push(_ context.Context, request *connect.Request[push.PushRequest]) (*connect.Response[push.PushResponse], error) {
	for _, series := range request.Msg.Series {
		labels := map[string]string{}
		for _, label := range series.Labels {
			labels[label.Name] = label.Value
		}
		for _, sample := range series.Samples {
			raw := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(sample.RawProfile)))))
			profile := &pprof.Profile{}
			must(0, profile.UnmarshalVT(raw))
			if reason := fault(series, labels, profile, len(raw)); reason != "" {
				return nil, connect.NewError(connect.CodeInvalidArgument, fmt.Errorf("%s in %v", reason, labels))
			}
			fmt.Fprintln(p.out, labels, "tenant:"+request.Header().Get("X-Scope-OrgID"))
			p.describe(profile)
		}
	}
	return connect.NewResponse(&push.PushResponse{}), nil
}

// What Pyroscope 2.2 refuses under its default limits.
func fault(series *push.RawProfileSeries, labels map[string]string, profile *pprof.Profile, size int) string {
	isName := regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`).MatchString
	for name, value := range labels {
		if !isName(name) || len(name) > 1024 || len(value) > 2048 {
			return "a wrong label"
		}
	}
	age := time.Since(time.Unix(0, profile.TimeNanos))
	hasDash := func(kind *pprof.ValueType) bool { return strings.Contains(profile.StringTable[kind.Type], "-") }
	isUneven := func(sample *pprof.Sample) bool { return len(sample.Value) != len(profile.SampleType) }
	switch {
	case len(labels) > 30 || len(labels) < len(series.Labels):
		return "too many labels, or one twice"
	case !isName(labels["__name__"]) || labels["service_name"] == "":
		return "no name"
	case size > 2<<20 || len(profile.Sample) > 16000:
		return "too large a profile"
	case age > time.Hour || age < -10*time.Minute:
		return "a time out of bounds"
	case len(profile.SampleType) == 0 || slices.ContainsFunc(profile.SampleType, hasDash):
		return "a wrong sample type"
	case profile.StringTable[0] != "" || slices.ContainsFunc(profile.Sample, isUneven):
		return "a malformed profile"
	case slices.ContainsFunc(profile.Sample, func(sample *pprof.Sample) bool { return len(sample.Label) > 0 }):
		return "labels on samples, each value of which would take one of a tenant's 5,000 series"
	}
	return ""
}

func (p pusher) describe(profile *pprof.Profile) {
	for _, kind := range profile.SampleType {
		fmt.Fprintf(p.out, "%s/%s ", profile.StringTable[kind.Type], profile.StringTable[kind.Unit])
	}
	fmt.Fprintln(p.out, profile.Period)
	for _, sample := range profile.Sample {
		stack := ""
		for _, id := range sample.LocationId {
			function := profile.Function[profile.Location[id-1].Line[0].FunctionId-1]
			stack = ";" + profile.StringTable[function.Name] + stack
		}
		fmt.Fprintln(p.out, stack, sample.Value)
	}
}
