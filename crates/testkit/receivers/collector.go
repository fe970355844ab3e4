package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/yamlprovider"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/xexporter"
	"go.opentelemetry.io/collector/featuregate"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/service/telemetry"
)

const configuration = `yaml:
receivers: {otlp: {protocols: {http: {endpoint: "%s"}}}}
exporters: {file: {}}
service: {pipelines: {profiles: {receivers: [otlp], exporters: [file]}}}`

type fileExporter struct {
	component.StartFunc
	component.ShutdownFunc
	xconsumer.Profiles
}

// The stock exporters and the Collector's own telemetry would double the time of the build.
func collector(address string, out *os.File) error {
	if err := featuregate.GlobalRegistry().Set("service.profilesSupport", true); err != nil {
		return err
	}
	noSettings := func() component.Config { return &struct{}{} }
	create := func(context.Context, exporter.Settings, component.Config) (xexporter.Profiles, error) {
		consumer, err := xconsumer.NewProfiles(func(_ context.Context, request pprofile.Profiles) error {
			describe(request, out)
			return nil
		})
		return fileExporter{Profiles: consumer}, err
	}
	file := xexporter.NewFactory(component.MustNewType("file"), noSettings,
		xexporter.WithProfiles(create, component.StabilityLevelAlpha))
	factories := otelcol.Factories{
		Receivers: must(otelcol.MakeFactoryMap(otlpreceiver.NewFactory())),
		Exporters: must(otelcol.MakeFactoryMap[exporter.Factory](file)),
		Telemetry: telemetry.NewFactory(noSettings),
	}
	return must(otelcol.NewCollector(otelcol.CollectorSettings{
		Factories: func() (otelcol.Factories, error) { return factories, nil },
		ConfigProviderSettings: otelcol.ConfigProviderSettings{ResolverSettings: confmap.ResolverSettings{
			URIs:              []string{fmt.Sprintf(configuration, address)},
			ProviderFactories: []confmap.ProviderFactory{yamlprovider.NewFactory()},
		}},
	})).Run(context.Background())
}

func decode(body []byte, out io.Writer) {
	describe(must((&pprofile.ProtoUnmarshaler{}).UnmarshalProfiles(body)), out)
}

func describe(request pprofile.Profiles, out io.Writer) {
	tables := request.Dictionary()
	text := func(index int32) string { return tables.StringTable().At(int(index)) }
	valueType := func(value pprofile.ValueType) string {
		return text(value.TypeStrindex()) + "/" + text(value.UnitStrindex())
	}
	attributes := func(indices []int32) (list string) {
		for _, index := range indices {
			attribute := tables.AttributeTable().At(int(index))
			list += "<" + text(attribute.KeyStrindex()) + "=" + attribute.Value().AsString() + ">"
		}
		return list
	}
	resource := request.ResourceProfiles().At(0)
	profile := resource.ScopeProfiles().At(0).Profiles().At(0)
	fmt.Fprintln(out, resource.Resource().Attributes().AsRaw())
	fmt.Fprintln(out, valueType(profile.SampleType()), valueType(profile.PeriodType()), profile.Period(),
		uint64(profile.Time()), profile.DurationNano())
	for _, sample := range profile.Samples().All() {
		stack := ""
		for _, index := range tables.StackTable().At(int(sample.StackIndex())).LocationIndices().All() {
			location := tables.LocationTable().At(int(index))
			line := location.Lines().At(0)
			function := tables.FunctionTable().At(int(line.FunctionIndex()))
			file := text(tables.MappingTable().At(int(location.MappingIndex())).FilenameStrindex())
			stack = fmt.Sprintf(";%s:%d@%s%s", text(function.NameStrindex()), line.Line(), file,
				attributes(location.AttributeIndices().AsRaw())) + stack
		}
		fmt.Fprintln(out, attributes(sample.AttributeIndices().AsRaw())+stack, sample.Values().AsRaw())
	}
}
