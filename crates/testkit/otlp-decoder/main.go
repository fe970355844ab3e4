// Prints an OTLP profiles request as the OpenTelemetry Collector reads it: its resource and types, then one collapsed
// stack for each sample.
package main

import (
	"fmt"
	"log"
	"os"

	"go.opentelemetry.io/collector/pdata/pprofile"
)

func main() {
	body, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	request, err := (&pprofile.ProtoUnmarshaler{}).UnmarshalProfiles(body)
	if err != nil {
		log.Fatal(err)
	}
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
	fmt.Println(resource.Resource().Attributes().AsRaw())
	fmt.Println(valueType(profile.SampleType()), valueType(profile.PeriodType()), profile.Period(),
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
		fmt.Println(attributes(sample.AttributeIndices().AsRaw())+stack, sample.Values().AsRaw())
	}
}
