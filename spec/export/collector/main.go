// The OTLP receiver of the OpenTelemetry Collector, at the address in the first argument. It prints "ready", and then
// each batch of profiles that the receiver passes on, as one line of the Collector's own JSON.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/xreceiver"
	metrics "go.opentelemetry.io/otel/metric/noop"
	traces "go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"
)

type host struct{}

func (host) GetExtensions() map[component.ID]component.Component { return nil }

func show(_ context.Context, profiles pprofile.Profiles) error {
	line, err := new(pprofile.JSONMarshaler).MarshalProfiles(profiles)
	if err == nil {
		_, err = fmt.Printf("%s\n", line)
	}
	return err
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	running, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig().(*otlpreceiver.Config)
	config.Protocols.HTTP.GetOrInsertDefault().ServerConfig.NetAddr.Endpoint = os.Args[1]
	settings := receiver.Settings{
		ID: component.NewID(factory.Type()),
		TelemetrySettings: component.TelemetrySettings{
			Logger:         zap.NewNop(),
			MeterProvider:  metrics.NewMeterProvider(),
			TracerProvider: traces.NewTracerProvider(),
		},
	}
	server := must(factory.CreateProfiles(running, settings, config, must(xconsumer.NewProfiles(show))))
	if err := server.Start(running, host{}); err != nil {
		log.Fatal(err)
	}
	fmt.Println("ready")
	<-running.Done()
}
