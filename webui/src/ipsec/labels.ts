/** What the form calls the settings that the gateway's advice names. */
export const LABELS = {
  local_id: "This side's identity",
  remote_id: "The far side's identity",
  remote_ca: "The far side's authority",
  sa_per_subnet: "An SA for each pair of networks",
};

export const inFormsWords = (advice?: string | null) =>
  advice?.replace(
    /`(\w+)`/g,
    (_, field: string) => `“${field in LABELS ? LABELS[field as keyof typeof LABELS] : field}”`,
  );
