"""What runs in the zygote and in the processes forked from it. Each import here costs memory in every shepherd."""
