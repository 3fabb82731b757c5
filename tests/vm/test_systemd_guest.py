"""The systemd guest is a stock Debian system that runs nothing of the host's."""

FILES = {
    "usr/lib/sysusers.d/greeter.conf": "u greeter -\n",
    "lib/systemd/system/greeter.socket": """
        [Socket]
        ListenStream=127.0.0.1:8080
        Accept=yes
        [Install]
        WantedBy=sockets.target
    """,
    "lib/systemd/system/greeter@.service": """
        [Service]
        ExecStart=/bin/sh -c 'read request; echo started >&2; echo HTTP/1.0 200 OK; echo; id -un'
        StandardInput=socket
        StandardError=journal
        SyslogIdentifier=greeter
        User=greeter
        ProtectSystem=strict
        PrivateTmp=yes
    """,
}


def test_systemd_is_pid_1_on_a_machine_with_debians_defaults(systemd_guest):
    assert systemd_guest.read("/proc/1/comm") == "systemd\n"
    assert systemd_guest.read("/proc/sys/kernel/perf_event_paranoid") == "3\n"
    assert systemd_guest.run(["systemd-detect-virt", "--container"]).stdout == "none\n"


def test_boot_starts_no_service_of_the_host(systemd_guest):
    listing = systemd_guest.check(
        "systemctl show --all -p Id,InactiveExitTimestampMonotonic '*.service' '*.timer'")
    units = [dict(line.split("=") for line in unit.split()) for unit in listing.split("\n\n")]
    started = {unit["Id"]: int(unit["InactiveExitTimestampMonotonic"]) for unit in units}
    booted = started["guest-agent.service"]
    assert [name for name, time in started.items() if 0 < time < booted] == [
        "systemd-journald.service"]


def test_installed_service_runs_as_its_own_user(systemd_guest, tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    systemd_guest.lay_over_root(tmp_path)
    systemd_guest.check("systemd-sysusers greeter.conf && systemctl enable --now greeter.socket")

    assert systemd_guest.check("echo GET | socat -t 60 - TCP:127.0.0.1:8080").endswith("greeter\n")
    assert systemd_guest.run(["curl", "--silent", "http://127.0.0.1:8080"]).stdout == "greeter\n"
    assert systemd_guest.wait_until("journalctl -t greeter -o cat | grep -m1 .") == "started\n"
    systemd_guest.check("systemctl disable --now greeter.socket")
