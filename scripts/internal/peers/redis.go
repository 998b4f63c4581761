package peers

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"
)

const redisTimeout = 30 * time.Second

// Redis is a primary, which is server 0, and two replicas. They keep nothing on disk.
type Redis struct {
	processes
	Addresses []string
}

// StartRedis starts the servers and waits until the replicas follow. They end
// with ctx at the latest.
func StartRedis(ctx context.Context, binary, dir string) (*Redis, error) {
	addresses, err := freeAddresses(3)
	if err != nil {
		return nil, err
	}
	r := &Redis{Addresses: addresses}
	var follow []string
	for i, address := range addresses {
		host, port, _ := net.SplitHostPort(address)
		cmd := exec.CommandContext(ctx, binary, append([]string{
			"--bind", host, "--port", port, "--dir", dir, "--dbfilename", port + ".rdb",
			"--save", "", "--appendonly", "no", "--repl-diskless-sync-delay", "0",
		}, follow...)...)
		r.processes, follow = append(r.processes, cmd), []string{"--replicaof", host, addresses[0][len(host)+1:]}
		if err = cmd.Start(); err == nil {
			err = r.await(ctx, i)
		}
		if err != nil {
			r.Stop()
			return nil, fmt.Errorf("start Redis: %w", err)
		}
	}
	return r, nil
}

// await waits until the primary answers, or until a replica follows it.
func (r *Redis) await(ctx context.Context, server int) error {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		if link, err := r.info(ctx, server, "master_link_status"); err == nil && (server == 0 || link == "up") {
			return nil
		}
	}
	return fmt.Errorf("%s is not ready: %w", r.Addresses[server], ctx.Err())
}

// Dial connects to a server.
func (r *Redis) Dial(ctx context.Context, server int) (redis.Conn, error) {
	return redis.DialContext(ctx, "tcp", r.Addresses[server], redis.DialReadTimeout(redisTimeout))
}

// AwaitReplicas returns once both replicas have every write made so far.
func (r *Redis) AwaitReplicas(ctx context.Context) error {
	conn, err := r.Dial(ctx, 0)
	if err != nil {
		return err
	}
	defer conn.Close()
	// WAIT covers only what precedes its own connection's last write.
	if _, err := conn.Do("INCR", "barrier"); err != nil {
		return err
	}
	replicas := len(r.processes) - 1
	following, err := redis.Int(conn.Do("WAIT", replicas, redisTimeout.Milliseconds()/2))
	if err == nil && following < replicas {
		err = fmt.Errorf("only %d of Redis's replicas caught up", following)
	}
	return err
}

// LiveBytes is the memory of all servers' data, without their buffers.
func (r *Redis) LiveBytes(ctx context.Context) (total float64, err error) {
	for server := range r.processes {
		text, err := r.info(ctx, server, "used_memory_dataset")
		if err != nil {
			return 0, err
		}
		bytes, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return 0, err
		}
		total += bytes
	}
	return total, nil
}

// info reads a field of INFO, which is empty if the server has none such.
func (r *Redis) info(ctx context.Context, server int, name string) (string, error) {
	conn, err := r.Dial(ctx, server)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	text, err := redis.String(conn.Do("INFO"))
	_, rest, _ := strings.Cut(text, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value, err
}
