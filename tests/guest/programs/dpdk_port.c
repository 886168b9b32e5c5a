// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Puts a DPDK port in a test's hands: a command a line on standard input, each answered by any
 * number of lines and then "ok" or "error: ...". The arguments are EAL's, and it can be a primary
 * or a secondary process.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_ethdev.h>
#include <rte_net.h>

#define PORT 0
#define BURST 32
#define MAX_QUEUES 8
#define MAX_FRAME 9216
#define MBUFS 2047
#define RSS_KEY_BYTES 40
#define DEADLINE_SECONDS 60

static struct rte_mempool *pool;
static char *unread_words;

static const char *next_word(void)
{
	const char *word = strsep(&unread_words, " \n");

	return word ? word : "";
}

static unsigned int next_number(void)
{
	return strtoul(next_word(), NULL, 0);
}

static size_t next_bytes(uint8_t *bytes, size_t capacity)
{
	const char *hex = next_word();
	size_t count = RTE_MIN(strlen(hex) / 2, capacity);

	for (size_t i = 0; i < count; i++)
		bytes[i] = strtoul((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	return count;
}

static uint16_t queue_count(void)
{
	struct rte_eth_dev_info info;

	return rte_eth_dev_info_get(PORT, &info) ? 0 : info.nb_rx_queues;
}

/* configure QUEUES DESCRIPTORS MTU INTERRUPTS */
static int configure(void)
{
	unsigned int queues = next_number();
	unsigned int descriptors = next_number();
	struct rte_eth_conf conf = {
		.rxmode = { .mq_mode = RTE_ETH_MQ_RX_RSS, .mtu = next_number() },
	};
	struct rte_eth_dev_info info;
	int err = rte_eth_dev_info_get(PORT, &info);

	conf.intr_conf.rxq = next_number();
	conf.rxmode.offloads = info.rx_offload_capa;
	conf.txmode.offloads = info.tx_offload_capa;
	if (!err)
		err = rte_eth_dev_configure(PORT, queues, queues, &conf);
	for (uint16_t queue = 0; !err && queue < queues; queue++) {
		err = rte_eth_tx_queue_setup(PORT, queue, descriptors, 0, NULL);
		if (!err)
			err = rte_eth_rx_queue_setup(PORT, queue, descriptors, 0, NULL, pool);
	}
	return err;
}

static int start(void)
{
	return rte_eth_dev_start(PORT);
}

static int stop(void)
{
	return rte_eth_dev_stop(PORT);
}

/* key HEX */
static int set_key(void)
{
	uint8_t key[RSS_KEY_BYTES];
	struct rte_eth_rss_conf conf = {
		.rss_key = key,
		.rss_key_len = next_bytes(key, sizeof(key)),
		.rss_hf = RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_UDP,
	};

	return rte_eth_dev_rss_hash_update(PORT, &conf);
}

static struct rte_mbuf *in_segments(const uint8_t *frame, size_t bytes, unsigned int segments)
{
	struct rte_mbuf *head = NULL;

	for (unsigned int i = 0; i < segments; i++) {
		size_t from = bytes * i / segments, to = bytes * (i + 1) / segments;
		struct rte_mbuf *segment = rte_pktmbuf_alloc(pool);

		if (!segment)
			rte_exit(EXIT_FAILURE, "out of mbufs\n");
		memcpy(rte_pktmbuf_append(segment, to - from), frame + from, to - from);
		if (head)
			rte_pktmbuf_chain(head, segment);
		else
			head = segment;
	}
	return head;
}

static void offload_checksums(struct rte_mbuf *packet)
{
	struct rte_net_hdr_lens lengths;
	uint32_t type = rte_net_get_ptype(packet, &lengths, RTE_PTYPE_ALL_MASK);

	packet->l2_len = lengths.l2_len;
	packet->l3_len = lengths.l3_len;
	packet->ol_flags |= RTE_ETH_IS_IPV4_HDR(type) ? RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM
						      : RTE_MBUF_F_TX_IPV6;
	packet->ol_flags |= (type & RTE_PTYPE_L4_MASK) == RTE_PTYPE_L4_TCP
				    ? RTE_MBUF_F_TX_TCP_CKSUM
				    : RTE_MBUF_F_TX_UDP_CKSUM;
}

/* Waits a moment, as the other half of the test shares this machine. */
static bool may_retry(time_t started)
{
	usleep(1000);
	return time(NULL) - started < DEADLINE_SECONDS;
}

static int transmit(uint16_t queue, struct rte_mbuf **packets, uint16_t count)
{
	time_t started = time(NULL);

	for (uint16_t sent = 0; sent < count;) {
		sent += rte_eth_tx_burst(PORT, queue, packets + sent, count - sent);
		if (sent < count && !may_retry(started))
			return -ETIMEDOUT;
	}
	return 0;
}

/* send QUEUE SEGMENTS OFFLOAD_CHECKSUMS VLAN_TAG HEX */
static int send_frame(void)
{
	unsigned int queue = next_number();
	unsigned int segments = next_number();
	bool offload = next_number();
	unsigned int tag = next_number();
	uint8_t frame[MAX_FRAME];
	struct rte_mbuf *packet = in_segments(frame, next_bytes(frame, sizeof(frame)), segments);

	if (!packet)
		return -EINVAL;
	if (offload)
		offload_checksums(packet);
	if (tag) {
		packet->ol_flags |= RTE_MBUF_F_TX_VLAN;
		packet->vlan_tci = tag;
	}
	return transmit(queue, &packet, 1);
}

typedef int burst_fn(uint16_t queue, struct rte_mbuf **packets, uint16_t count);

static int take_packets(unsigned int wanted, burst_fn *take)
{
	uint16_t queues = queue_count();
	time_t last_arrival = time(NULL);

	while (wanted) {
		unsigned int before = wanted;

		for (uint16_t queue = 0; wanted && queue < queues; queue++) {
			struct rte_mbuf *packets[BURST];
			uint16_t count = rte_eth_rx_burst(PORT, queue, packets, BURST);
			int err = count > wanted ? -EOVERFLOW : take(queue, packets, count);

			if (err)
				return err;
			wanted -= count;
		}
		if (wanted < before)
			last_arrival = time(NULL);
		else if (!may_retry(last_arrival))
			return -ETIMEDOUT;
	}
	return 0;
}

static const char *verdict(const struct rte_mbuf *packet, uint64_t good, uint64_t bad)
{
	uint64_t flags = packet->ol_flags & (good | bad);

	if (flags == good)
		return "good";
	return flags == bad ? "bad" : "unknown";
}

/* QUEUE IP_CHECKSUM L4_CHECKSUM STRIPPED_VLAN HEX */
static int print_packets(uint16_t queue, struct rte_mbuf **packets, uint16_t count)
{
	for (uint16_t i = 0; i < count; i++) {
		struct rte_mbuf *packet = packets[i];

		printf("packet %u %s %s %u ", queue,
		       verdict(packet, RTE_MBUF_F_RX_IP_CKSUM_GOOD, RTE_MBUF_F_RX_IP_CKSUM_BAD),
		       verdict(packet, RTE_MBUF_F_RX_L4_CKSUM_GOOD, RTE_MBUF_F_RX_L4_CKSUM_BAD),
		       packet->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED ? packet->vlan_tci : 0);
		for (uint16_t at = 0; at < packet->data_len; at++)
			printf("%02x", rte_pktmbuf_mtod(packet, uint8_t *)[at]);
		putchar('\n');
		rte_pktmbuf_free(packet);
	}
	return 0;
}

static int send_back(uint16_t queue, struct rte_mbuf **packets, uint16_t count)
{
	for (uint16_t i = 0; i < count; i++) {
		struct rte_ether_hdr *header = rte_pktmbuf_mtod(packets[i], struct rte_ether_hdr *);

		RTE_SWAP(header->src_addr, header->dst_addr);
	}
	return transmit(queue, packets, count);
}

/* receive COUNT */
static int receive(void)
{
	return take_packets(next_number(), print_packets);
}

/* reflect COUNT */
static int reflect(void)
{
	return take_packets(next_number(), send_back);
}

static int watch(void)
{
	int err = 0;

	for (uintptr_t queue = 0; !err && queue < queue_count(); queue++)
		err = rte_eth_dev_rx_intr_ctl_q(PORT, queue, RTE_EPOLL_PER_THREAD,
						RTE_INTR_EVENT_ADD, (void *)queue);
	return err;
}

/* arm QUEUE */
static int arm(void)
{
	return rte_eth_dev_rx_intr_enable(PORT, next_number());
}

/* sleep MILLISECONDS. Prints each queue that woke it, and takes that queue's event. */
static int sleep_until_woken(void)
{
	struct rte_epoll_event events[MAX_QUEUES];
	int count = rte_epoll_wait(RTE_EPOLL_PER_THREAD, events, MAX_QUEUES, (int)next_number());
	int err = count < 0 ? -errno : 0;

	for (int i = 0; !err && i < count; i++) {
		uint16_t queue = (uintptr_t)events[i].epdata.data;

		printf("woken %u\n", queue);
		err = rte_eth_dev_rx_intr_disable(PORT, queue);
	}
	return err;
}

static int execute(char *line)
{
	static const struct {
		const char *name;
		int (*run)(void);
	} commands[] = {
		{ "configure", configure },
		{ "start", start },
		{ "stop", stop },
		{ "key", set_key },
		{ "send", send_frame },
		{ "receive", receive },
		{ "reflect", reflect },
		{ "watch", watch },
		{ "arm", arm },
		{ "sleep", sleep_until_woken },
	};

	unread_words = line;

	const char *name = next_word();

	for (size_t i = 0; i < RTE_DIM(commands); i++)
		if (!strcmp(name, commands[i].name))
			return commands[i].run();
	return -ENOSYS;
}

static void answer(int err)
{
	if (err)
		printf("error: %s\n", strerror(abs(err)));
	else
		puts("ok");
	fflush(stdout);
}

int main(int argc, char **argv)
{
	static char line[2 * MAX_FRAME + 64];

	if (rte_eal_init(argc, argv) < 0 || rte_eth_dev_count_avail() != 1)
		rte_exit(EXIT_FAILURE, "expected one port\n");

	bool primary = rte_eal_process_type() == RTE_PROC_PRIMARY;

	pool = primary ? rte_pktmbuf_pool_create("frames", MBUFS, 0, 0,
						 RTE_PKTMBUF_HEADROOM + MAX_FRAME, 0)
		       : rte_mempool_lookup("frames");
	if (!pool)
		rte_exit(EXIT_FAILURE, "no pool of mbufs: %s\n", rte_strerror(rte_errno));
	answer(0);
	while (fgets(line, sizeof(line), stdin))
		answer(execute(line));
	if (primary && (rte_eth_dev_stop(PORT) || rte_eth_dev_close(PORT)))
		rte_exit(EXIT_FAILURE, "the port did not close\n");
	return rte_eal_cleanup() ? EXIT_FAILURE : EXIT_SUCCESS;
}
