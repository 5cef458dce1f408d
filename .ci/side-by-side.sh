# Runs functions at the same time, waits for them all, and fails if any of them failed.
side_by_side() {
    local jobs=() job status=0
    for job in "$@"; do
        "$job" &
        jobs+=("$job $!")
    done
    for job in "${jobs[@]}"; do
        wait "${job#* }" || { echo "failed: ${job% *}" >&2; status=1; }
    done
    return "$status"
}
