package node

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/hailring/hailring/internal/edge/api"
	"github.com/hailring/hailring/internal/edge/express"
	"github.com/hailring/hailring/internal/edge/listener"
	"golang.org/x/sync/errgroup"
)

// requestGrace lets ordinary requests finish before long-polls are cut short.
const requestGrace = time.Second

func (n *Node) serveHTTP(parts *errgroup.Group) (stop func()) {
	host, _, _ := net.SplitHostPort(n.config.HTTP) // it has been listened on
	requestCtx, cutShort := context.WithCancel(context.Background())
	handler := api.New(api.Config{Cluster: operator{n}, TokenKeys: n.config.Secret.TokenKeys(), Host: host, Origins: n.origins, Services: n.apiServices, Gate: n.gate, Monitor: n.monitor, Version: n.config.Version, Log: n.config.Log})
	server := express.New(&http.Server{
		Handler: handler, BaseContext: func(net.Listener) context.Context { return requestCtx },
		ReadTimeout: api.ReadTimeout, WriteTimeout: api.WriteTimeout, MaxHeaderBytes: api.MaxHeaderBytes, IdleTimeout: listener.IdleTimeout,
		ErrorLog: slog.NewLogLogger(n.config.Log.Handler(), slog.LevelDebug),
	}, handler)
	parts.Go(func() error {
		if err := server.Serve(n.http); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return func() {
		defer cutShort()
		defer time.AfterFunc(requestGrace, cutShort).Stop()
		ctx, cancel := context.WithTimeout(context.Background(), 2*requestGrace)
		defer cancel()
		var streams sync.WaitGroup
		defer streams.Wait()
		streams.Go(func() { handler.CloseStreams(ctx) })
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}
}
