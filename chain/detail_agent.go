package chain

import "github.com/go-json-experiment/json/jsontext"

// ExecTool names the calls that stand for the commands of an agent that reports none.
const ExecTool = "Exec"

// ToolStart is the detail of a tool call's beginning.
type ToolStart struct {
	ToolName   string `json:"tool_name"`
	ToolCallID string `json:"tool_call_id"`
}

// Tool is the detail of a finished tool call.
type Tool struct {
	ToolName      string         `json:"tool_name"`
	ToolCallID    string         `json:"tool_call_id"`
	Input         jsontext.Value `json:"input"`
	OutputSnippet string         `json:"output_snippet"`
	OutputHash    string         `json:"output_hash,omitzero"` // in place of the snippet when content is "none"
	IsError       bool           `json:"is_error"`
	DurationMS    int64          `json:"duration_ms"`
	Scored
}

// Answer is a step in asking for permission.
type Answer string

// The answers.
const (
	AnswerAsk   Answer = "ask"
	AnswerAllow Answer = "allow"
	AnswerDeny  Answer = "deny"
)

// Authority is who asked or answered.
type Authority string

// The authorities.
const (
	ByUser    Authority = "user"
	ByAgent   Authority = "agent"
	ByPolicy  Authority = "policy"
	ByTimeout Authority = "timeout"
)

// Permission is the detail of a question or its answer.
type Permission struct {
	Answer     Answer    `json:"answer"`
	By         Authority `json:"by"`
	ToolName   string    `json:"tool_name,omitzero"`
	ToolCallID string    `json:"tool_call_id,omitzero"`
	QuestionID string    `json:"question_id,omitzero"` // what `audit digest approve` takes
	Reason     string    `json:"reason,omitzero"`
}

// LLM is the detail of one model request. InputTokens leaves out cached tokens.
type LLM struct {
	Provider         string   `json:"provider"`
	Model            string   `json:"model"`
	InputTokens      int64    `json:"input_tokens"`
	OutputTokens     int64    `json:"output_tokens"`
	CacheReadTokens  int64    `json:"cache_read_tokens"`
	CacheWriteTokens int64    `json:"cache_write_tokens"`
	CostUSD          *float64 `json:"cost_usd,omitzero"` // nil when the price is unknown
}

func (ToolStart) RecordType() Type  { return TypeToolStart }
func (Tool) RecordType() Type       { return TypeTool }
func (Permission) RecordType() Type { return TypePermission }
func (LLM) RecordType() Type        { return TypeLLM }
