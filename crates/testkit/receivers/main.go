// Receivers of profiles, made of their own projects' modules.
//
//	receivers decode FILE              prints an OTLP request as the OpenTelemetry Collector reads it
//	receivers otlp ADDRESS FILE        is a Collector, which appends what it receives to FILE in the same form
//	receivers pyroscope ADDRESS FILE   serves Pyroscope's push service likewise
//
// Each profile is a line of labels, a line of types, and then one line for each sample. SIGTERM ends a receiver once
// its requests are answered.
package main

import (
	"log"
	"os"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	if os.Args[1] == "decode" {
		decode(must(os.ReadFile(os.Args[2])), os.Stdout)
		return
	}
	serve := map[string]func(string, *os.File) error{"otlp": collector, "pyroscope": pyroscope}[os.Args[1]]
	if err := serve(os.Args[2], must(os.OpenFile(os.Args[3], os.O_WRONLY|os.O_APPEND, 0))); err != nil {
		log.Fatal(err)
	}
}
